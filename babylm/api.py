"""For notebooks and scripts. The command line only parses its flags, and calls these.

import babylm
model = babylm.train("demo", run_dir="runs/a", stage=3)
model.score(["the dogs are happy .", "the dogs is happy ."])
babylm.evaluate(model, "pairs")
"""

from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, replace
from os import PathLike
from pathlib import Path
from typing import Any, NoReturn

import numpy as np

from babylm.config import DataConfig
from babylm.data.normal_form import is_word
from babylm.data.tagging import tag_corpus
from babylm.evaluation.attention import attention_weights
from babylm.evaluation.heard import Heard
from babylm.evaluation.learner import Learner, Scorer, default_scoring
from babylm.evaluation.ngrams import NGram
from babylm.evaluation.quick import quick_score
from babylm.evaluation.request import Request, stage_heard
from babylm.evaluation.runner import run_task
from babylm.evaluation.templates import make_items as make_items
from babylm.evaluation.texts import fill_masks, score_texts
from babylm.files import write_text
from babylm.hardware import choose_device
from babylm.messages import Stopped, UserError, notice
from babylm.runs.checkpoint import Checkpoint
from babylm.runs.code import notice_other_code
from babylm.runs.folder import Run
from babylm.runs.results import Row
from babylm.runs.roberta import import_roberta
from babylm.runs.trained import Trained
from babylm.spreadsheets import to_csv
from babylm.studies.cell import heard_by
from babylm.studies.compare import Comparison
from babylm.studies.conduct import conduct
from babylm.studies.plan import Cell, Plan
from babylm.training.choose import TrainingRequest, config_for
from babylm.training.launch import launch_training
from babylm.training.loop import Evaluate
from babylm.training.start import Start, start_fresh
from babylm.training.summaries import print_next_command, print_scores


@dataclass(frozen=True, repr=False)
class LanguageModel(Trained):
    """A learner, with `model` (a torch module), `tokenizer`, `config`, `stage` and `step`."""

    run: Run | None = None

    def surprisal(
        self, texts: str | Iterable[str], scoring: str | None = None
    ) -> list[float | None]:
        """Nats per text; None for one that is over the model's limit."""
        return Scorer(self, scoring or default_scoring(self)).surprisal(_listed(texts))

    def score(self, texts: str | Iterable[str], scoring: str | None = None) -> list[Row]:
        """A row per text: `text`, `surprisal` in nats, `tokens`, and `words` with their own."""
        return score_texts(self, _listed(texts), scoring or default_scoring(self))

    def fill(self, text: str, top: int = 5) -> list[Row]:
        """For each <mask>, a row per guess: `mask`, `rank`, `word` and `probability`."""
        return fill_masks(self, text, top)

    def generate(
        self, text: str = "", count: int = 10, seed: int = 0, temperature: float = 1.0
    ) -> list[str]:
        """Utterances that begin with `text`. It needs next-token training."""
        rows = self.evaluate("generate", seed=seed, text=text, count=count, temperature=temperature)
        return [row["text"] for row in rows]

    def attention(self, text: str) -> tuple[list[str], np.ndarray]:
        """The tokens, and their weights as [layers, heads, from, to]."""
        return attention_weights(self, text)

    def baseline(self, name: str = "trigram") -> NGram:
        """A unigram, bigram or trigram of exactly what this model has heard, as a learner."""
        ngram = self._heard().baseline(name, stage_heard(self))
        ngram.stands_in_for = self
        return ngram

    def heard_words(self) -> Counter[str]:
        """How often each word occurs in the training text, up to this model's stage."""
        counts = self._heard().word_counts(stage_heard(self))
        return Counter({item: count for item, count in counts.items() if is_word(item)})

    def _heard(self) -> Heard:
        return Request(self.load_stage, run=self.run).heard(self)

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
        other = self.run and stage is not None and stage != self.stage
        return self.run.load(stage or 0, self.device) if self.run and other else self

    def __repr__(self) -> str:
        return f"LanguageModel(recipe={self.config.recipe!r}, stage={self.stage}, step={self.step})"


def train(
    recipe: str | None = None,
    *,
    run_dir: str | Path | None = None,
    settings: Mapping[str, Any] | None = None,
    corpus: str | Path | None = None,
    format: str | None = None,
    tokenizer: str | Path | None = None,
    order: str | None = None,
    seed: int | None = None,
    init_from: str | Path | None = None,
    stage: int | None = None,
    max_steps: int | None = None,
    resume: bool = False,
    device: str = "auto",
    dry_run: bool = False,
) -> LanguageModel | None:
    """All that train.py does, with its flags as arguments. Returns what `load` would.

    That is None after a dry run, and under torchrun in every process but the first.
    """
    named = {"data.corpus": corpus, "data.format": format, "data.tokenizer": tokenizer}
    named |= {"data.order": order, "init_from": init_from}
    changes = dict(settings or {}) | {
        k: v for k, v in (named | {"seed": seed}).items() if v is not None
    }
    asked = TrainingRequest(
        recipe, run_dir, changes, stage, max_steps, resume, str(device), dry_run
    )
    ending = launch_training(asked, _scorer)
    if ending and ending.writer:
        print_scores(ending.run, ending.end, ending.start)
    if ending and ending.signal:
        raise Stopped(ending.signal)
    if not (ending and ending.writer):
        return None
    try_to_write_report(ending.run)
    print_next_command(ending.end)
    last = ending.run.load(ending.run.stages()[-1], ending.device)
    return LanguageModel(**vars(last), run=ending.run)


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
    **options: Any,
) -> list[Row]:
    """Test one of our models, or any object with `surprisal(texts)`. Nothing is written.

    `data` may be the rows of a table. With `items`, the result has a row for each item.
    """

    def no_model(stage: int | None) -> NoReturn:
        raise UserError(
            f"{task} needs one of babylm's models. Any learner can take zorro, blimp, pairs, "
            "contrasts and balanced."
        )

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
        if task not in ("pairs", "contrasts"):
            raise UserError(f"{task} takes a path as its data. Only pairs and contrasts take rows.")
        request = replace(request, rows=list(data))
    outcome = run_task(task, request)
    return [item for result in outcome.results for item in result.items] if items else outcome.rows


def tag(corpus: str | Path, out: str | Path, model: str = "en_core_web_sm") -> Path:
    """The corpus as a table with a column `tags`, as `data tag` writes it. It is made only once."""
    if not Path(out).exists():
        tag_corpus(DataConfig(str(corpus)), Path(out), model)
    return Path(out)


def words_by_stage(
    recipe: str, corpus: str | Path, settings: Mapping[str, Any] | None = None
) -> dict[int, int]:
    """How many words each stage's training text would have. Nothing is trained or written."""
    request = TrainingRequest(recipe, settings={**(settings or {}), "data.corpus": corpus})
    return start_fresh(config_for(request, None)).words_heard()


def save_table(rows: Iterable[Row], path: str | Path) -> Path:
    """Write rows, such as those of `make_items`, as a CSV file that a task or a study can read."""
    write_text(Path(path).expanduser(), to_csv(list(rows)))
    return Path(path).expanduser()


class IncompleteStudy(UserError):
    def __init__(self, message: str, comparison: list[Comparison]) -> None:
        super().__init__(message)
        self.comparison = comparison


def study(
    folder: str | Path,
    recipe: str | None = None,
    *,
    corpus: str | Path | None = None,
    settings: Mapping[str, Any] | None = None,
    conditions: Mapping[str, Mapping[str, Any]] | None = None,  # the first is the reference
    seeds: int | None = None,
    tasks: str | Iterable[str] = (),  # each TASK, or TASK=DATA
    stage: int | str | None = None,
    scoring: str | None = None,
    limit: int | None = None,
    task_limits: Mapping[str, int] | None = None,  # for the tasks whose limit is another
    jobs: int = 1,
    cell: int | None = None,
    dry_run: bool = False,
    gather: bool = False,
    device: str = "auto",
    vary: Mapping[str, Iterable[Any]] | None = None,  # a condition for each value; keys are crossed
    task_options: Mapping[str, Mapping[str, Any]] | None = None,  # by task, as for `evaluate`
    drop: str | Iterable[str] = (),  # conditions to take out of the plan; their folders stay
    retrain: bool = False,  # train again the cells that other code than today's has trained
) -> list[Comparison]:
    """All that `python -m babylm study` does. Prints the answer, and returns the comparison's rows.

    If a cell fails, the others still run and are compared, and then UserError is raised.
    """
    if not isinstance(folder, str | PathLike):
        raise UserError(f"folder is {folder!r}. Give the path of the study's folder.")
    shared = settings or {}
    if corpus and isinstance(shared, Mapping):
        shared = {**shared, "data.corpus": corpus}
    plan = Plan(
        Path(folder).expanduser(),
        recipe,
        settings=_with_values(shared, lambda value: value),
        conditions=_with_values(conditions, lambda own: {} if own is None else own),
        seeds=seeds,
        tasks=_as_list([tasks] if isinstance(tasks, str) else tasks),
        stage=stage,
        scoring=scoring,
        limit=limit,
        task_limits=_with_values(task_limits, lambda limit: limit),
        vary=_with_values(vary, _as_list),
        task_options=_with_values(task_options, lambda own: own),
    )
    dropped = _as_list([drop] if isinstance(drop, str) else drop or [])
    if not isinstance(dropped, list):
        raise UserError(f"drop is {drop!r}. Give the names of conditions.")
    answer = conduct(plan, jobs, cell, dry_run, gather, str(device), dropped, retrain)
    if answer is None:
        return []
    print("\n" + "\n".join(answer.sentences))
    if answer.missing:
        names = ", ".join(map(str, answer.missing))
        raise IncompleteStudy(
            f"The comparison lacks {names}. Mend the cause, and run the study again.",
            answer.comparison,
        )
    if answer.unwritten:
        raise IncompleteStudy(f"The report was not written: {answer.unwritten}", answer.comparison)
    return answer.comparison


def _with_values(given: Any, convert: Callable[[Any], Any]) -> Any:
    """What is no mapping is passed on as it is, for the plan's own check to name."""
    if given is None:
        return {}
    return {key: convert(given[key]) for key in given} if isinstance(given, Mapping) else given


def _as_list(given: Any) -> Any:
    return list(given) if isinstance(given, Iterable) and not isinstance(given, str) else given


def load(
    path: str | Path | None = None, stage: int | None = None, device: str = "auto"
) -> LanguageModel:
    """A run after a stage, or a .pt file. By default, the run trained last, at its last stage."""
    if path and stage is None and Path(path).is_file():
        trained = Trained.from_checkpoint(Checkpoint.load(Path(path)), choose_device(device))
        model = LanguageModel(**vars(trained))
    else:
        run = Run.open(path)
        stage = max(run.stages(), default=0) if stage is None else stage
        model = LanguageModel(**vars(run.load(stage, choose_device(device))), run=run)
    if model.origin:
        notice_other_code(model.origin.code, "scoring")
    return model


def load_cell(folder: str | Path, condition: str, seed: int = 0) -> LanguageModel:
    """One of a study's models, at its last stage."""
    return load(Path(folder).expanduser() / str(Cell(condition, seed)))


def load_roberta(name: str | Path, device: str = "auto") -> LanguageModel:
    """A folder in RoBERTa's format, or such a model's name on the Hugging Face hub."""
    return LanguageModel(**vars(import_roberta(str(name), choose_device(device))))


def _listed(texts: str | Iterable[str]) -> list[str]:
    return [texts] if isinstance(texts, str) else list(texts)


def _scorer(run: Run, start: Start) -> Evaluate | None:
    heard = heard_by(start)
    return quick_score(run, start.checkpoint.config, heard, start.about["language"])


def try_to_write_report(run: Run) -> None:
    try:
        from babylm.report.page import write_report  # which needs matplotlib

        print(f"\nReport: {write_report([run], run.path / 'report.html')}")
    except (UserError, OSError) as error:
        notice(f"No report was written. {error}")
