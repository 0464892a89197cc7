"""What a run does after each stage: a quick grammar score, beside a trigram's if there is a lab."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

from babylm import HAS_LAB
from babylm.config import Config
from babylm.data import synthetic
from babylm.data.downloads import locate
from babylm.data.stages import Text
from babylm.evaluation.heard import Heard
from babylm.evaluation.pairs import ENGLISH, built_in_suite
from babylm.evaluation.readers.pairs import read_suite
from babylm.evaluation.request import Request
from babylm.evaluation.runner import run_task
from babylm.messages import UserError, notice, quietly
from babylm.runs.folder import Run
from babylm.runs.trained import Trained

if HAS_LAB:
    from babylm.lab.companions import save_companions, save_samples


def quick_test(run: Run, config: Config, text: Text) -> Callable[[Trained], dict[str, Any]]:
    """A function that gives the further columns of a stage's row in metrics.jsonl."""
    task, limit = _choose_test(config, text.about["language"])
    heard = Heard(text, config)

    def test(trained: Trained) -> dict[str, Any]:
        if HAS_LAB:
            save_samples(trained, run.results)
        if task is None:
            return {}
        request = replace(Request.of(trained), limit=limit, text=heard)
        with quietly():  # Its notices are for a test that the user has chosen.
            outcome = run_task(task, request, run.results)
        if outcome.unsaved:  # as on Windows, while a spreadsheet has the file open
            notice(f"Warning: this stage's {task} results are not saved ({outcome.unsaved}).")
        row = next(row for row in outcome.rows if row["subset"] == "all")
        name = f"{row['data']}, {row['scoring']}" + (f", {limit} pairs a paradigm" if limit else "")
        columns = {"grammar": row["value"], "grammar_test": name}
        for row in save_companions(task, request, outcome, run.results) if HAS_LAB else []:
            if (row["baseline"], row["subset"], row["metric"]) == ("trigram", "all", "accuracy"):
                columns["trigram"] = row["value"]
        return columns

    return test


def _choose_test(config: Config, language: str) -> tuple[str | None, int | None]:
    """The built-in pairs for the built-in corpus, and otherwise Zorro, with a limit if it bites."""
    limit = config.training.quick_pairs
    if not limit:
        return None, None
    if language not in ENGLISH:
        notice(f"The corpus is not in English ({language}), so it gets no English grammar score.")
        return None, None
    task = "pairs" if config.data.corpus == synthetic.NAME else "zorro"
    try:
        suite = built_in_suite() if task == "pairs" else read_suite(locate("zorro"))
    except UserError as error:
        notice(f"Zorro cannot be had, so training goes on without a grammar score. {error}")
        return None, None
    return task, limit if any(len(paradigm) > limit for paradigm in suite.values()) else None
