"""The quick grammar score that a run takes after each stage, beside the n-grams'."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

from babylm.config import Config
from babylm.data import synthetic
from babylm.data.downloads import locate
from babylm.evaluation.heard import Heard
from babylm.evaluation.pairs import ENGLISH, built_in_suite
from babylm.evaluation.readers.pairs import read_suite
from babylm.evaluation.request import Request
from babylm.evaluation.runner import run_task
from babylm.messages import UserError, notice
from babylm.runs.folder import Run
from babylm.runs.results import Row
from babylm.runs.store import Store
from babylm.runs.trained import Trained


def quick_score(
    run: Run, config: Config, heard: Heard | None = None, language: str = "eng"
) -> Callable[[Trained], dict[str, Any]] | None:
    """The trainer's callback: the built-in pairs for the built-in corpus, and otherwise Zorro."""
    limit = config.training.quick_pairs
    if not limit:
        return None
    if language not in ENGLISH:
        notice(f"The corpus is not in English ({language}), so it gets no English grammar score.")
        return None
    task = "pairs" if config.data.corpus == synthetic.NAME else "zorro"
    try:
        suite = built_in_suite() if task == "pairs" else read_suite(locate("zorro"))
    except UserError as error:
        notice(f"Zorro cannot be had, so training goes on without a grammar score. {error}")
        return None
    whole = all(len(paradigm) <= limit for paradigm in suite.values())
    memo: dict[str, Any] = {"unequal_tokens": True}  # That notice is for a test of the user's own.
    if heard:
        memo["heard"] = heard

    def overall(request: Request, store: Store) -> Row:
        outcome = run_task(task, request, store)
        if outcome.unsaved:  # on Windows, while a spreadsheet has the file open
            notice(f"Warning: this stage's {task} results are not saved ({outcome.unsaved}).")
        return next(row for row in outcome.rows if row["subset"] == "all")

    def evaluate(trained: Trained) -> dict[str, Any]:
        request = replace(Request.of(trained), limit=None if whole else limit, memo=memo)
        row = overall(request, Store.of(run))
        trigram = overall(replace(request, baseline="trigram", brief=True), Store.of_baselines(run))
        test = f"{row['data']}, {row['scoring']}"
        if not whole:
            test += f", {limit} pairs a paradigm"
        values = {"grammar": row["value"], "grammar_test": test, "trigram": trigram["value"]}
        is_last = heard is not None and trained.stage == heard.stages[-1].number
        if is_last and not whole and trained.causal:  # One pass a sentence makes this quick.
            values["grammar_whole"] = overall(replace(request, limit=None), Store.of(run))["value"]
        return values

    return evaluate
