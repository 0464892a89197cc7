"""What the report shows beside a result. It is computed with that result, so the report only draws.

results/.baselines/   the unigram's and the trigram's scores on the same test
results/.examples/    the most wrong pairs, word by word, and samples of what the model says
"""

from collections import defaultdict
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from babylm.evaluation.learner import Scorer
from babylm.evaluation.punctuation import punctuation_of
from babylm.evaluation.request import Request
from babylm.evaluation.tasks import Outcome, run_task, task_named
from babylm.evaluation.texts import score_texts
from babylm.files import write_text
from babylm.lab import ngrams  # noqa: F401 (it adds the n-grams to BASELINES)
from babylm.lab.generate import Options, sample_utterances
from babylm.messages import UserError, quietly
from babylm.runs.results import (
    BASELINES_FOLDER,
    EXAMPLES_FOLDER,
    Result,
    Row,
    detail_path,
    method_of,
)
from babylm.runs.trained import Trained
from babylm.tables import to_csv

_EACH, _PARADIGMS = 3, 100  # wrong pairs for each paradigm, and paradigms


def save_report_extras(task: str, request: Request, outcome: Outcome, folder: Path) -> list[Row]:
    """Returns the n-grams' rows. What cannot be had, as without the run's text, is left out."""
    rows: list[Row] = []
    if task_named(task).chance is None or request.baseline:
        return rows
    with suppress(UserError, OSError), quietly():  # The model's own test gave the notices.
        for result in outcome.results:
            if task in ("zorro", "blimp", "pairs"):
                _save_wrong_pairs(result, request, folder)
        if request.heard_if_at_hand(request.load(request.stages[0])):
            for name in ("unigram", "trigram"):
                counted = replace(request, baseline=name, scoring=None, brief=True)
                rows += run_task(task, counted, folder / BASELINES_FOLDER, reuse=True).rows
    return rows


def _save_wrong_pairs(result: Result, request: Request, folder: Path) -> None:
    """A row for each word of the pairs that each paradigm gets most wrong."""
    wrong = defaultdict(list)
    for item in sorted(
        (item for item in result.items if item["correct"] == 0),
        key=lambda item: item["surprisal_bad"] - item["surprisal_good"],
    ):
        wrong[item["paradigm"]].append((item["sentence_good"], item["sentence_bad"]))
    pairs = [pair for found in list(wrong.values())[:_PARADIGMS] for pair in found[:_EACH]]
    trained = request.load(result.stage)
    punctuation = punctuation_of(trained, request, "as_typed" in result.method.get("options", ""))
    shown = {
        text: punctuation.apply(text, twin) for pair in pairs for text, twin in (pair, pair[::-1])
    }
    scored = score_texts(Scorer(trained, result.method["scoring"]), list(shown.values()))
    rows = [
        {"sentence": text} | word
        for text, row in zip(shown, scored, strict=True)
        for word in row["words"]
    ]
    path = detail_path(
        folder / EXAMPLES_FOLDER, result.task, result.stage, method_of(result.method)
    )
    write_text(path.with_suffix(".csv"), to_csv(rows))


def save_samples(trained: Trained, folder: Path) -> None:
    """Five utterances of a next-token model."""
    if trained.config.next_token.share:
        texts = sample_utterances(Scorer(trained, "causal"), Options(count=5), seed=0)
        path = folder / EXAMPLES_FOLDER / f"samples-stage-{trained.stage}.csv"
        with suppress(OSError):
            write_text(path, to_csv([{"stage": trained.stage, "text": text} for text in texts]))
