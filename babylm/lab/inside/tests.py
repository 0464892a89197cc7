"""The items that `ablate` and `patch` are given. A minimal pair is a contrast of two conditions."""

from dataclasses import dataclass
from typing import Literal

from babylm.data import records, synthetic
from babylm.data.downloads import locate
from babylm.evaluation.artefacts import warn_of_unheard_words
from babylm.evaluation.pairs import built_in_suite, require_english, suite_of_rows
from babylm.evaluation.readers.pairs import COLUMNS, read_suite
from babylm.evaluation.request import Request, Subject
from babylm.files import File, find_files
from babylm.lab.designs import trials
from babylm.lab.designs.balanced import BALANCED, balanced_design
from babylm.lab.designs.items import Design, Item, items_of_rows, read_design
from babylm.messages import UserError, suggest
from babylm.runs.results import Row


@dataclass(frozen=True)
class Options:
    part: str | None = None  # one of the test's parts, such as subject_near; None: all of them
    predict: str | None = None  # as for `contrasts`
    first: Literal["bad", "good"] | None = None  # These three are as for `pairs`.
    good: str | None = None
    bad: str | None = None


def read_trials(request: Request) -> tuple[list[trials.Trial], Row]:
    """The items with their predictions, and what the results should say of them."""
    options = request.options(Options())
    design = _design(request, options)
    if options.part and options.part not in design:
        raise UserError(f"The test has no part {options.part!r}. {suggest(options.part, design)}")
    design = {name: items for name, items in design.items() if options.part in (None, name)}
    found = trials.make_trials(design, trials.Options(options.predict), request.limit)
    if not found[0].predictions:
        raise UserError("An effect needs a prediction. Give a column `predict`, or --set predict=.")
    method = {"limit": request.limit, "data": request.data_name() or BALANCED}
    return found, method | {"options": request.changed(Options())}


def warn_about_items(request: Request, subject: Subject, found: list[trials.Trial]) -> None:
    texts = [" ".join(regions) for trial in found for regions in trial.item.regions.values()]
    if not request.brief:
        warn_of_unheard_words(request, subject, texts)


def _design(request: Request, options: Options) -> Design:
    columns = [options.good, options.bad] if options.good and options.bad else None
    if request.rows is not None:
        if any("condition" in row for row in request.rows[:1]):
            return {"rows": items_of_rows(request.rows, "data")}
        suite = suite_of_rows(request.rows, columns or COLUMNS)
    elif request.data in (None, BALANCED):
        require_english(request.load(request.stages[0]), BALANCED, "Give your own test as --data.")
        return balanced_design()
    elif request.data == synthetic.NAME:
        suite = built_in_suite()
    else:
        path = locate(str(request.data))
        if not columns and any(map(_has_contrasts, find_files(path))):
            return read_design(path)
        suite = read_suite(path, options.first, columns)
    return {
        name: [
            Item(str(n), {"good": [p.good], "bad": [p.bad]}, ("good < bad",))
            for n, p in enumerate(pairs, 1)
        ]
        for name, pairs in suite.items()
    }


def _has_contrasts(file: File) -> bool:
    if file.suffix in (".jsonl", ".ndjson"):
        return COLUMNS[0] not in next(file.lines(), "")
    is_table = file.suffix in records.SUFFIXES and not records.has_columns(file, COLUMNS)
    return file.suffix == ".json" or (is_table and records.has_columns(file, ["condition"]))
