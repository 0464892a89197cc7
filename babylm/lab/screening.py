"""Which speech taught it? Many small runs each leave out about half of some kinds of speech."""

import hashlib
import json
import time
from collections.abc import Collection, Iterator, Mapping, Sequence
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack
from dataclasses import dataclass, replace
from itertools import permutations
from multiprocessing import get_context
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import torch

from babylm.checks import require_effect
from babylm.config import Config
from babylm.data.doses import words_heard
from babylm.evaluation.request import Request
from babylm.evaluation.tasks import run_task
from babylm.files import require_ours, write_text
from babylm.formats import upgrade
from babylm.hardware import Hardware, choose_device, choose_precision
from babylm.lab import tasks  # noqa: F401 (it adds the lab's tasks to TASKS)
from babylm.lab.corpus_tools import search_by_age
from babylm.messages import UserError, duration, import_extra, notice, quietly
from babylm.recipes import get_recipe
from babylm.runs.folder import Run
from babylm.runs.results import Row
from babylm.seeds import generator
from babylm.settings import flatten, override
from babylm.tables import csv_text, table, to_csv
from babylm.training.start import begin, new_config, start_new
from babylm.training.trainer import train_stages

# A screening design (Plackett and Burman 1946), folded over, and its analysis.
#
# In a Hadamard matrix, any two columns agree in half of the rows. Each column is a kind of speech,
# and each row a run. With the matrix's negative below it, a kind is also even with every pair of
# others. So its effect is simply the mean of the runs that heard it, minus that of the rest.


def make_design(kinds: int) -> np.ndarray:
    """[runs, kinds]: 1 where a run hears a kind, and -1 where it is left out."""
    matrix = np.ones((1, 1), int)
    while len(matrix) <= kinds:  # This is Sylvester's construction.
        matrix = np.block([[matrix, matrix], [matrix, -matrix]])
    half = matrix[:, 1 : kinds + 1]  # The first column is all ones.
    return np.vstack([half, -half])


@dataclass(frozen=True)
class Effects:
    """Bonferroni's correction is over every kind and test, so all the intervals hold at once."""

    effect: np.ndarray  # [kinds, tests]
    p: np.ndarray  # [kinds, tests]
    margin: np.ndarray  # [tests] half of the 95% interval
    detectable: np.ndarray  # [tests] the effect that would be found four times in five


def find_effects(design: np.ndarray, scores: np.ndarray) -> Effects:
    """From scores [runs, tests]. What the kinds leave unexplained is the error, seeds included."""
    runs, kinds = design.shape
    effect = 2 * design.T @ scores / runs
    unexplained = scores - scores.mean(axis=0) - design @ effect / 2
    freedom = runs - 1 - kinds
    error = 2 * np.sqrt((unexplained**2).sum(axis=0) / freedom / runs) + 1e-12
    t = import_extra("scipy.stats", "stats").t(freedom)
    p = (2 * t.sf(abs(effect) / error) * effect.size).clip(max=1)
    margin = t.isf(0.025 / effect.size) * error
    return Effects(effect, p, margin, margin + t.ppf(0.8) * error)


PLACEBOS, PLACEBO_SHARE = 3, 0.05  # Each is this share of the utterances, drawn at random.
_UNSEEN = {"training.validation_limit": 1, "training.snapshots": ""}  # Only the tests are read.
_SECONDS = 20, 1 / 8000  # This is roughly what a run of `lab` takes, and then each of its words.


@dataclass(frozen=True)
class Screen:
    folder: Path
    config: Config
    removed: dict[str, frozenset[str]]  # the utterances of each kind that is in the corpus
    added: dict[str, list[str]]  # the sentences of each kind that is not
    tests: Mapping[str, Mapping[str, Any]]
    limit: int | None


def screen(
    folder: str | Path,
    recipe: str = "lab",
    *,
    corpus: str | Path,
    kinds: Mapping[str, str | Collection[str]],  # each a pattern, or a list of utterances
    tests: Mapping[str, Mapping[str, Any]],  # each has a `task`, and may have `data` and options
    added: Mapping[str, Sequence[str]] | None = None,  # kinds that a run hears by adding them
    settings: Mapping[str, Any] | None = None,
    limit: int | None = None,
    jobs: int = 1,  # With more than one, call this under `if __name__ == "__main__":`.
) -> list[Row]:
    """Each kind's effect on each test, in nats. It prints the answer, and goes on after a stop."""
    import_extra("scipy.stats", "stats")
    changes = {**(settings or {}), "data.corpus": corpus}
    config = new_config(get_recipe(recipe), _UNSEEN | changes)
    require_effect(changes, get_recipe(recipe), config)
    if config.data.remove or config.data.remove_matched or config.data.add:
        raise UserError("Each run removes and adds its own kinds. Give yours as one of them.")
    if not config.data.train_words:
        raise UserError("All the runs must hear as many words. Give --words, or data.train_words.")
    names = [*kinds, *(f"placebo-{n}" for n in range(1, PLACEBOS + 1)), *(added or {})]
    design = make_design(len(names))
    each = _SECONDS[0] + _SECONDS[1] * config.data.train_words
    notice(
        f"There are {len(design)} runs, which take roughly {duration(each * len(design) / jobs)}."
    )

    with quietly():
        everything = search_by_age(config, ".")["utterances"]
        _, text = start_new(config)
    removed = {}
    for name, kind in kinds.items():
        found = search_by_age(config, kind)["utterances"] if isinstance(kind, str) else kind
        removed[name] = frozenset(found)
    for name in names[len(kinds) : len(kinds) + PLACEBOS]:
        drawn = generator(name).random(len(everything)) < PLACEBO_SHARE
        removed[name] = frozenset(np.array(everything, object)[drawn])
    if added:  # They go in the stage that has the most room for them.
        largest = max(text.stages, key=lambda stage: words_heard(stage, config, text.tokenizer))
        config = override(config, {"data.add_stage": largest.number})
    own = {name: list(sentences) for name, sentences in (added or {}).items()}
    plan = Screen(Path(folder).expanduser(), config, removed, own, tests, limit)
    plan = _require_the_same(plan, text.digest)

    heard = [{name for name, sign in zip(names, row, strict=True) if sign > 0} for row in design]
    runs = list(_run_all(plan, heard, jobs))
    scores = np.array([[run[test] for test in runs[0]] for run in runs])
    return _answer(plan, names, list(runs[0]), find_effects(design, scores), scores.mean(axis=0))


def _require_the_same(plan: Screen, text_digest: str) -> Screen:
    """Refuse a folder that holds another screening. Returns the plan that its runs follow."""
    kinds = {name: sorted(found) for name, found in plan.removed.items()}

    def digest(settings: object) -> str:
        asked = repr([text_digest, settings, kinds, plan.added, plan.tests, plan.limit])
        return hashlib.sha256(asked.encode()).hexdigest()

    path, settings = plan.folder / "plan.sha256", sorted(flatten(plan.config).items())
    if not path.exists():
        for name in ("effects.csv", "effects.png"):
            require_ours(plan.folder / name)
        write_text(path, digest(settings))
    if path.read_text() == digest(settings):
        return plan
    stored_as, config = upgrade("screening", plan.config)
    if path.read_text() != digest(stored_as):
        raise UserError(f"{plan.folder} has other kinds, tests or settings. Give a new --folder.")
    return replace(plan, config=config)


def _run_all(plan: Screen, heard: list[set[str]], jobs: int) -> Iterator[dict[str, float]]:
    began, seeds = time.time(), range(len(heard))
    with ExitStack() as stack:
        each: Any = map
        if jobs > 1:
            threads = max(1, torch.get_num_threads() // jobs)
            pool = ProcessPoolExecutor(
                jobs, get_context("spawn"), torch.set_num_threads, (threads,)
            )
            stack.callback(pool.shutdown, cancel_futures=True)
            each = pool.map
        for number, scores in enumerate(each(_run, [plan] * len(heard), seeds, heard), 1):
            notice(f"[{number}/{len(heard)}, after {duration(time.time() - began)}]")
            yield scores


def _run(plan: Screen, seed: int, heard: set[str]) -> dict[str, float]:
    """Each test's effect in one run. Only those are kept, and not its weights."""
    saved = plan.folder / "runs" / f"seed-{seed}.json"
    if not saved.exists():
        with TemporaryDirectory(dir=plan.folder, prefix=".run-") as place, quietly():
            run = _train(plan, seed, heard, Path(place))
            scores = dict(_test(plan, run))
        write_text(saved, json.dumps({"heard": sorted(heard), "effects": scores}, indent=1))
    return dict(json.loads(saved.read_bytes())["effects"])


def _train(plan: Screen, seed: int, heard: set[str], place: Path) -> Run:
    gone = {text for name, found in plan.removed.items() if name not in heard for text in found}
    added = [text for name, sentences in plan.added.items() if name in heard for text in sentences]
    changes: dict[str, Any] = {"seed": seed}
    for key, mark, texts in (("remove", "@", sorted(gone)), ("add", "", added)):
        if texts:
            write_text(place / f"{key}.csv", csv_text(zip(["sentence", *texts])))
            changes[f"data.{key}"] = f"{mark}{place / key}.csv"
    state, text = start_new(override(plan.config, changes))
    device, run = choose_device(), Run(place / "run")
    hardware = Hardware(device, choose_precision(device, state.config.training.precision))
    begin(run, state, text, hardware, [])
    train_stages(run, state, text.stages, hardware)
    return run


def _test(plan: Screen, run: Run) -> Iterator[tuple[str, float]]:
    """A test that has several parts gives a score for each."""
    request = Request.of_run(run, run.stages()[-1:], choose_device())
    for name, test in plan.tests.items():
        options = dict(test)
        task, data = options.pop("task"), options.pop("data", None)
        own = replace(request, limit=plan.limit, settings=options, brief=True)
        own = (
            replace(own, rows=data)
            if isinstance(data, list)
            else replace(own, data=data and str(data))
        )
        rows = [
            r for r in run_task(task, own).rows if r["metric"] == "effect" and r["subset"] != "all"
        ]
        if not rows:
            raise UserError(f"The test {name} gives no `effect`. Use contrasts, with a prediction.")
        yield from ((row["subset"] if len(rows) > 1 else name, row["value"]) for row in rows)


def _answer(
    plan: Screen, kinds: list[str], tests: list[str], found: Effects, means: np.ndarray
) -> list[Row]:
    rows: list[Row] = [
        {"kind": kinds[k], "test": tests[t], "effect": float(effect)}
        | {"low": float(effect - found.margin[t]), "high": float(effect + found.margin[t])}
        | {"p": float(found.p[k, t])}
        for (k, t), effect in np.ndenumerate(found.effect)
    ]
    write_text(plan.folder / "effects.csv", to_csv(rows))
    lines = []
    for t, test in enumerate(tests):
        about = [test, f"{means[t]:.2f}", f"{found.detectable[t]:.2f}"]
        own = [row for row in rows if row["test"] == test and row["p"] < 0.05]
        for row in sorted(own, key=lambda row: -abs(row["effect"])):
            interval = f"{row['low']:+.2f} to {row['high']:+.2f}"
            lines.append(
                [*about, row["kind"], f"{row['effect']:+.2f}", interval, f"{row['p']:.2g}"]
            )
            about = [""] * 3
        lines += [] if own else [[*about, "none was found", "", "", ""]]
    header = ["test", "mean", "could miss", "kind", "effect", "95% interval", "corrected p"]
    print(table(header, lines, left=1))
    print(
        "An effect is in nats, and is positive if hearing the kind helps. One that is as large as"
    )
    print("`could miss` would be found four times in five, and a smaller one less often.")
    for (a, first), (b, second) in permutations(plan.removed.items(), 2):
        if (share := len(first & second) / max(1, len(first))) > 0.5:
            print(f"{share:.0%} of `{a}` is in `{b}`, so the two cannot be told apart well.")
    if empty := [name for name, utterances in plan.removed.items() if not utterances]:
        print(f"The corpus has none of these, so they are placebos too: {'; '.join(empty)}.")
    print(f"Every effect is in {plan.folder / 'effects.csv'}.")
    try:
        from babylm.report.effects import draw_effects

        print(f"Figure: {draw_effects(rows, plan.folder / 'effects.png')}")
    except UserError as error:
        notice(f"No figure was drawn. {error}")
    return rows
