"""For notebooks and scripts: loading a model, asking it about texts, and running any task on it."""

import json
from collections import Counter
from collections.abc import Iterable
from contextlib import AbstractContextManager
from dataclasses import dataclass, replace
from importlib import import_module
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, NoReturn

import numpy as np

from babylm import HAS_LAB
from babylm.data.normal_form import is_word
from babylm.evaluation.fill import fill_masks, next_words
from babylm.evaluation.inspection import attention_weights
from babylm.evaluation.learner import Learner, Scorer, TokenLearner, default_scoring
from babylm.evaluation.punctuation import punctuation_of
from babylm.evaluation.request import BASELINES, Request, stage_heard
from babylm.evaluation.tasks import run_task, task_named
from babylm.evaluation.texts import score_texts
from babylm.files import require_ours, write_text
from babylm.hardware import choose_device
from babylm.messages import UserError, notice
from babylm.runs.checkpoint import Checkpoint
from babylm.runs.folder import Run
from babylm.runs.results import Row, is_same_test, read_rows, save_rows, tidy
from babylm.runs.roberta import import_roberta
from babylm.runs.trained import Trained
from babylm.tables import to_csv

if TYPE_CHECKING:
    from babylm.lab.layers import Seen
    from babylm.lab.play.word_table import WordTable


def add_the_labs_tasks() -> None:
    if HAS_LAB:
        import_module("babylm.lab.tasks")


@dataclass(frozen=True, repr=False)
class LanguageModel(Trained):
    """A learner, with `model` (a torch module), `tokenizer`, `config`, `stage` and `step`."""

    run: Run | None = None

    def surprisal(
        self, texts: str | Iterable[str], scoring: str | None = None, as_typed: bool = False
    ) -> list[float | None]:
        """Nats per text; None for one that is over the model's limit.

        Here and below, text is punctuated as the model's training text was, unless `as_typed`.
        """
        punctuation, texts = punctuation_of(self, as_typed=as_typed), _listed(texts)
        punctuation.announce(texts)
        scorer = Scorer(self, scoring or default_scoring(self))
        return scorer.surprisal(list(map(punctuation.apply, texts)))

    def score(
        self, texts: str | Iterable[str], scoring: str | None = None, as_typed: bool = False
    ) -> list[Row]:
        """A row per text: `text`, `surprisal` in nats, `tokens`, and `words` with their own."""
        scorer = Scorer(self, scoring or default_scoring(self))
        return score_texts(scorer, _listed(texts), punctuation_of(self, as_typed=as_typed))

    def fill(self, text: str, top: int = 5, as_typed: bool = False) -> list[Row]:
        """For each <mask>, a row per guess: `mask`, `rank`, `word` and `probability`."""
        return fill_masks(self, text, top, punctuation_of(self, as_typed=as_typed))

    def next_words(self, text: str = "", top: int = 5, as_typed: bool = False) -> list[Row]:
        """The likeliest whole words after `text`, as rows of `word` and `probability`."""
        return next_words(self, punctuation_of(self, as_typed=as_typed).inside([text])[0], top)

    def show(self, text: str) -> "WordTable":
        """The text's words by the run's ages, shaded by surprisal. A notebook draws it."""
        from babylm.lab.play.loaded_run import LoadedRun
        from babylm.lab.play.word_table import WordTable

        stages = self.run.stages() if self.run else [self.stage]
        return WordTable.of(LoadedRun(list(map(self.load_stage, stages))), text)

    def generate(
        self, text: str = "", count: int = 10, seed: int = 0, temperature: float = 1.0
    ) -> list[str]:
        """Utterances that begin with `text`. It needs next-token training."""
        rows = self.evaluate("generate", seed=seed, text=text, count=count, temperature=temperature)
        return [row["text"] for row in rows]

    def attention(self, text: str, as_typed: bool = False) -> tuple[list[str], np.ndarray]:
        """The tokens, and their weights as [layers, heads, from, to]."""
        return attention_weights(self, punctuation_of(self, as_typed=as_typed).inside([text])[0])

    def hidden(self, texts: str | Iterable[str], as_typed: bool = False) -> list["Seen"]:
        """For each text, its `words`, and their `vectors` as [layers + 1, words, width]."""
        from babylm.lab.layers import hidden

        return hidden(self, punctuation_of(self, as_typed=as_typed).inside(_listed(texts)))

    def ablate(self, *heads: tuple[int, int]) -> AbstractContextManager[None]:
        """Inside a `with`, each (layer, head) puts out its mean. The first is (1, 0)."""
        from babylm.lab.ablate import mean_outputs, without_heads

        return without_heads(self, heads, mean_outputs(self, Request.of(self)))

    def baseline(self, name: str = "trigram") -> TokenLearner:
        """An n-gram of exactly what this model has heard, as a learner."""
        add_the_labs_tasks()
        return Request.of(self).make_baseline(name, self)

    def heard_words(self) -> Counter[str]:
        """How often each word occurs in the training text, up to this model's stage."""
        counts = Request.of(self).heard(self).word_counts(stage_heard(self))
        return Counter({item: count for item, count in counts.items() if is_word(item)})

    def evaluate(
        self,
        task: str,
        data: str | Path | Iterable[Row] | None = None,
        scoring: str | None = None,
        limit: int | None = None,
        seed: int = 0,
        **options: Any,
    ) -> list[Row]:
        """The rows that `evaluate.py TASK --json` prints. Nothing is written."""
        return evaluate(self, task, data, scoring, limit, seed, **options)

    def load_stage(self, stage: int | None) -> Trained:
        if self.run is None or stage is None or stage == self.stage:
            return self
        return self.run.load(stage, self.device, edited=bool(self.origin and self.origin.edited))

    def __repr__(self) -> str:
        return f"LanguageModel(recipe={self.config.recipe!r}, stage={self.stage}, step={self.step})"


def evaluate(
    learner: Learner,
    task: str,
    data: str | Path | Iterable[Row] | None = None,
    scoring: str | None = None,
    limit: int | None = None,
    seed: int = 0,
    baseline: str | None = None,
    *,
    items: bool = False,
    snapshots: bool = False,
    save_in: str | Path | None = None,
    name: str | None = None,
    **options: Any,
) -> list[Row]:
    """Test one of our models, or any object with `surprisal(texts)`.

    `data` may be the rows of a table. With `items`, the result has a row for each item. Nothing is
    written, unless `save_in` is a run's folder. The rows are then saved there under `name`, and
    that run's report draws them beside its own.
    """

    def no_model(stage: int | None) -> NoReturn:
        raise UserError(
            f"{task} needs one of babylm's models. Any learner can take zorro, blimp, pairs, "
            "contrasts and balanced."
        )

    add_the_labs_tasks()
    host = _host_run(task, save_in, name, snapshots)
    if isinstance(learner, LanguageModel):
        request = Request(learner.load_stage, [learner.stage], learner.run, baseline=baseline)
    elif not callable(getattr(learner, "surprisal", None)):
        raise UserError(
            f"A learner needs a method surprisal(texts), and {type(learner).__name__} has none."
        )
    elif scoring or baseline:
        raise UserError(
            "scoring and baseline are for babylm's models. A learner scores its own way."
        )
    else:
        request = Request(no_model, learner=learner)
    request = replace(request, scoring=scoring, limit=limit, seed=seed, settings=options)
    if isinstance(data, str | PathLike):
        request = replace(request, data=str(data))
    elif data is not None:
        if not task_named(task).takes_rows:
            raise UserError(f"{task} takes a path as its data, and not rows.")
        request = replace(request, rows=list(data))
    outcome = run_task(task + "-steps" * snapshots, request)
    if host:
        outcome.rows = _save_beside(host, task, outcome.rows, str(name))
    return [item for result in outcome.results for item in result.items] if items else outcome.rows


def _host_run(
    task: str, save_in: str | Path | None, name: str | None, snapshots: bool
) -> Run | None:
    """The run beside whose results another learner's are to be saved."""
    if save_in is None and name is None:
        return None
    if not (save_in and isinstance(name, str) and name.strip()) or snapshots:
        raise UserError("To save a learner's rows, give both save_in and name, and no snapshots.")
    if task_named(task).chance is None:
        raise UserError(f"save_in is for tests of grammar, such as zorro, and not for {task}.")
    if name in BASELINES:
        raise UserError(f"{name} is the name of one of our baselines. Choose another.")
    return Run.open(save_in)


def _save_beside(run: Run, task: str, rows: list[Row], name: str) -> list[Row]:
    """Save another learner's rows as those of a baseline that has no stages."""
    rows = [tidy(row | {"stage": None, "baseline": name, "request": None}) for row in rows]
    run.results.mkdir(exist_ok=True)
    save_rows(run.results, task, rows)
    own = (row for row in read_rows(run.results, task) if not row.get("baseline"))
    if not any(is_same_test(row, rows[0]) for row in own):
        notice(f"The report will draw {name} once {run.path} has taken {task} with the same flags.")
    return rows


def save_table(rows: Iterable[Row], path: str | Path) -> Path:
    """Write rows, such as those of `make_items`, as a CSV file that a task or a study can read."""
    path, text = Path(path).expanduser(), to_csv(list(rows))
    if path.is_file() and path.read_bytes() == text.encode():
        return path
    if not (path.is_file() and path.read_bytes().startswith(text.partition("\n")[0].encode())):
        require_ours(path)  # Only a table with the same header is taken for an earlier version.
    for plan in [*path.parent.glob("study.json"), *path.parent.glob("*/study.json")]:
        if path.exists() and json.dumps(path.name)[1:] in plan.read_text("utf-8"):
            raise UserError(
                f"The study in {plan.parent} was made with {path} as it is. To change the table, "
                "give it another name, or start in a new folder."
            )
    write_text(path, text)
    return path


def load(
    path: str | Path | None = None,
    stage: int | None = None,
    device: str = "auto",
    edited: bool = False,  # Go on even if the model's code has changed since it was trained.
) -> LanguageModel:
    """A run after a stage, or a .pt file. By default, the run trained last, at its last stage."""
    chosen = choose_device(device)
    if path and stage is None and Path(path).expanduser().is_file():
        saved = Checkpoint.load(Path(path).expanduser())
        return LanguageModel(**vars(Trained.from_checkpoint(saved, chosen, edited)))
    run = Run.open(path)
    stage = max(run.stages(), default=0) if stage is None else stage
    return LanguageModel(**vars(run.load(stage, chosen, edited)), run=run)


def load_roberta(name: str | Path, device: str = "auto") -> LanguageModel:
    """A folder in RoBERTa's format, or such a model's name on the Hugging Face hub."""
    return LanguageModel(**vars(import_roberta(str(name), choose_device(device))))


def _listed(texts: str | Iterable[str]) -> list[str]:
    return [texts] if isinstance(texts, str) else list(texts)


def load_cell(folder: str | Path, condition: str, seed: int = 0) -> LanguageModel:
    """One of a study's models, at its last stage."""
    return load(Path(folder).expanduser() / condition / f"seed-{seed}")
