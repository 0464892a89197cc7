"""Which speech taught it? Many small runs each leave out about half of some kinds of speech."""

import hashlib
import json
import shutil
import time
from collections import Counter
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
from babylm.data.prepare import Text
from babylm.evaluation.request import Request, content_digest
from babylm.evaluation.tasks import run_task
from babylm.files import require_ours, write_text
from babylm.formats import migrate, upgrade
from babylm.hardware import Hardware, choose_device, choose_precision
from babylm.lab import tasks  # noqa: F401 (it adds the lab's tasks to TASKS)
from babylm.lab.corpus_tools import search_by_age
from babylm.lab.designs.balanced import BALANCED
from babylm.lab.studies.unchanged import differences, record_of
from babylm.lab.studies.workers import default_jobs
from babylm.messages import UserError, duration, import_extra, notice, quietly
from babylm.recipes import get_recipe
from babylm.runs.checkpoint import Checkpoint
from babylm.runs.folder import Run, locked
from babylm.runs.results import Row
from babylm.runs.trained import Trained
from babylm.seeds import generator
from babylm.settings import override
from babylm.tables import csv_text, table, to_csv
from babylm.training.start import begin, new_config, start_new
from babylm.training.trainer import stop_at_once, train_stages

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
    within_budget: frozenset[str]  # the utterances that a run hears if it leaves nothing out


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
    # None: what fits. With any but 1, call this under `if __name__ == "__main__":`.
    jobs: int | None = 1,
) -> list[Row]:
    """Each kind's effect on each test, in nats. It prints the answer, and goes on after a stop."""
    import_extra("scipy.stats", "stats")
    changes = {**(settings or {}), "data.corpus": corpus}
    config = new_config(get_recipe(recipe), _UNSEEN | changes)
    require_effect(changes, get_recipe(recipe), config)
    if config.data.remove or config.data.remove_matched or config.data.add:
        raise UserError("Each run removes and adds its own kinds. Give yours as one of them.")
    if not (words := config.data.train_words):
        raise UserError("All the runs must hear as many words. Give --words, or data.train_words.")
    names = [*kinds, *(f"placebo-{n}" for n in range(1, PLACEBOS + 1)), *(added or {})]
    design = make_design(len(names))

    with quietly():
        everything = search_by_age(config, ".")["utterances"]
        usual = search_by_age(config, ".", as_trained=True)["utterances"]
        untrained, text = start_new(config)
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
    plan = Screen(Path(folder).expanduser(), config, removed, own, tests, limit, frozenset(usual))
    record = _record_of(plan, untrained, text)
    jobs = jobs or default_jobs()
    seconds = (_SECONDS[0] + _SECONDS[1] * words) * len(design) / jobs
    notice(f"There are {len(design)} runs, which take roughly {duration(seconds)}.")

    heard = [{name for name, sign in zip(names, row, strict=True) if sign > 0} for row in design]
    with locked(plan.folder), stop_at_once():
        _require_the_same(plan.folder, record)
        for leftover in plan.folder.glob(".run-*"):  # from a run that was killed
            shutil.rmtree(leftover)
        runs = list(_run_all(plan, heard, jobs))
    rows = [
        {"seed": seed, "test": test, "effect": value} | {n: int(n in heard[seed]) for n in names}
        for seed, run in enumerate(runs)
        for test, value in run.items()
    ]
    write_text(plan.folder / "results.csv", to_csv(rows))
    scores = np.array([[run[test] for test in runs[0]] for run in runs])
    return _answer(plan, names, list(runs[0]), find_effects(design, scores), scores.mean(axis=0))


def _record_of(plan: Screen, untrained: Checkpoint, text: Text) -> dict[str, Any]:
    """A study's record, with the kinds and the tests.

    The runs' weights are not kept, so they could not be scored again after an edit to the scoring.
    The record therefore also has the untrained model's scores, on a few items.
    """
    files = (str(test["data"]) for test in plan.tests.values() if _names_a_file(test))
    kinds = {name: sorted(found) for name, found in plan.removed.items()}
    asked = repr([kinds, plan.added, plan.tests, plan.limit, content_digest(files)])
    trained = Trained.from_checkpoint(replace(untrained, finished=True), torch.device("cpu"))
    with quietly():
        scores = _test(replace(plan, limit=min(4, plan.limit or 4)), Request.of(trained))
    record = record_of(untrained, text)
    record["asked"] = hashlib.sha256(asked.encode()).hexdigest()
    record["fingerprint"]["scores"] = [1.0, *scores.values()]  # The 1 sets the scale of rounding.
    return record


def _names_a_file(test: Mapping[str, Any]) -> bool:
    return isinstance(test.get("data"), str | Path) and test["data"] != BALANCED


def _require_the_same(folder: Path, record: dict[str, Any]) -> None:
    """Refuse a folder whose runs had other settings, text, tests or code."""
    path = folder / "screening.json"
    if (folder / "plan.sha256").exists():
        upgrade("screening", folder)
    if not (path.exists() and any(folder.glob("runs/*.json"))):
        for name in ("effects.csv", "effects.png", "results.csv"):
            if not path.exists():
                require_ours(folder / name)
        write_text(path, json.dumps({"format_version": 1} | record, indent=1))
    before = migrate("screening", json.loads(path.read_bytes()), path, 1)
    found = ["it has other kinds or tests"] * (before["asked"] != record["asked"])
    if found := found or differences(before, record):
        raise UserError(
            f"{folder} holds another screening: {'; '.join(found[:4])}. Undo that, or give a new "
            "--folder."
        )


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
        with (
            stop_at_once(),
            TemporaryDirectory(dir=plan.folder, prefix=".run-") as place,
            quietly(),
        ):
            run = _train(plan, seed, heard, Path(place))
            scores = _test(plan, Request.of_run(run, run.stages()[-1:], choose_device()))
        write_text(saved, json.dumps({"heard": sorted(heard), "effects": scores}, indent=1))
    return dict(json.loads(saved.read_bytes())["effects"])


def _train(plan: Screen, seed: int, heard: set[str], place: Path) -> Run:
    gone = {text for name, found in plan.removed.items() if name not in heard for text in found}
    if gone.isdisjoint(plan.within_budget):  # A removal that changes nothing would be refused.
        gone = set()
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


def _test(plan: Screen, request: Request) -> dict[str, float]:
    """A test that has several parts gives a score for each."""
    found = []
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
        found += [(name, row["subset"] if len(rows) > 1 else name, row["value"]) for row in rows]
    uses = Counter(part for _, part, _ in found)  # Two tests may have parts of one name.
    return {part if uses[part] == 1 else f"{name}: {part}": value for name, part, value in found}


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
