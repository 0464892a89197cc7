"""A task's input: the models to test, the flags, and the user's data.

A task is a function from a Request to Results. tasks.py lists the tasks.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path
from typing import Any, TypeVar

import torch

from babylm.config import DataConfig
from babylm.data import records
from babylm.data.corpus import read_speech
from babylm.data.downloads import TERMS, data_home, locate
from babylm.data.read_text import SPEAKER
from babylm.data.records import read_texts, show_first, text_column
from babylm.data.select import select_any_age
from babylm.evaluation.heard import Heard, HeldOut, all_ages, from_corpus
from babylm.evaluation.learner import Learner, Scorer, TokenLearner, default_scoring
from babylm.files import File, digest_of, find_files
from babylm.messages import UserError, notice, suggest
from babylm.runs.folder import Run
from babylm.runs.results import Result, Row
from babylm.runs.text import find_text
from babylm.runs.trained import Trained
from babylm.settings import flatten, override

Options = TypeVar("Options")

# Learners that can stand in for a model, each made from what that model had heard by its stage.
# lab/ngrams.py adds the n-grams.
BASELINES: dict[str, Callable[[Heard, Trained], TokenLearner]] = {}


@dataclass(frozen=True)
class NoOptions:
    pass


@dataclass(frozen=True)
class Subject:
    """The model or baseline that is being evaluated, at one stage."""

    learner: Learner
    stage: int | None = None
    method: dict[str, Any] = field(default_factory=dict)  # its scoring, and which baseline it is
    trained: Trained | None = None  # the model that it is, or stands in for

    @property
    def transform(self) -> str | None:
        """The data.transform of the text that it learned from."""
        return self.trained.config.data.transform if self.trained else None


@dataclass
class Request:
    # Who is tested: a model at each of some stages, or the student's own learner.
    load: Callable[[int | None], Trained]
    stages: Sequence[int | None] = (None,)  # None: a model that is not from a run
    run: Run | None = None
    learner: Learner | None = None

    # These are evaluate.py's flags.
    data: str | None = None
    scoring: str | None = None
    limit: int | None = None
    seed: int = 0
    settings: Mapping[str, str] = field(default_factory=dict)  # from --set
    baseline: str | None = None

    rows: Sequence[Row] | None = None  # the items themselves, in place of a file as `data`
    brief: bool = False  # Only the scores are wanted: no items, and no counts of words.
    name: str | None = None  # of `data` in the results, where its usual name is taken
    saved: Callable[[Result], list[Row]] = field(default=lambda result: [])  # its rows, if done
    text: Heard | UserError | None = None  # what `heard` found, or why it found nothing

    @classmethod
    def of(cls, trained: Trained) -> "Request":
        return cls(lambda stage: trained, [trained.stage])

    @classmethod
    def of_run(
        cls, run: Run, stages: Sequence[int], device: torch.device, edited: bool = False
    ) -> "Request":
        return cls(lambda stage: run.load(stage or 0, device, edited), stages, run)

    def models(self) -> Iterator[Trained]:
        """One at a time, since a run's stages may not fit in memory together."""
        if self.baseline:
            raise UserError("This task looks inside a Transformer. Drop --baseline.")
        return map(self.load, self.stages)

    def subjects(self, task: str = "") -> Iterator[Subject]:
        """For a task that only needs surprisals: each stage's model, its baseline, or `learner`."""
        if self.learner is not None:
            model = self.learner.trained if isinstance(self.learner, TokenLearner) else None
            yield Subject(self.learner, trained=model)
            return
        if self.baseline and self.scoring not in (None, "causal"):
            raise UserError(f"An n-gram cannot be scored by {self.scoring}. Drop --scoring.")
        for trained in map(self.load, self.stages):
            if self.baseline:
                learner = self.make_baseline(self.baseline, trained)
                method = {"scoring": "causal", "baseline": self.baseline}
            else:
                method = {"scoring": self.scoring or default_scoring(trained, task)}
                learner = Scorer(trained, method["scoring"])
            yield Subject(learner, trained.stage, method, trained)

    def make_baseline(self, name: str, trained: Trained) -> TokenLearner:
        if name not in BASELINES:
            raise UserError(f"There is no baseline {name!r}. {suggest(name, BASELINES)}")
        return BASELINES[name](self.heard(trained), trained)

    def is_last(self, subject: Subject) -> bool:
        """A notice about the test is given once, with the last stage that takes it."""
        return subject.stage == self.stages[-1]

    def options(self, defaults: Options) -> Options:
        return override(defaults, self.settings)

    def changed(self, defaults: Options) -> str | None:
        """The options that are not at their defaults, as they are recorded in a result."""
        chosen, before = flatten(self.options(defaults)), flatten(defaults)
        return "; ".join(f"{k}={v}" for k, v in chosen.items() if v != before[k]) or None

    def texts(self, text: str | None, default: str | None = None) -> list[str]:
        """The texts of --data, or else the one from --set."""
        return texts_given(self.data, text, default)[: self.limit]

    def data_name(self) -> str | None:
        """--data as it is recorded in a result: a data set's name, or `folder/file`."""
        if self.rows is not None:
            return "rows"
        return self.name or short_name(self.data)

    def heard(self, trained: Trained) -> Heard:
        """The model's training and held-out text."""
        if trained.origin is None:
            raise UserError(
                "This needs the text that the model trained on, or held out. Give a --run-dir, or, "
                "if the task takes one, a corpus as --data."
            )
        if not isinstance(self.text, Heard):
            self.text = Heard(find_text(trained.origin, trained.tokenizer), trained.origin.config)
        return self.text

    def heard_if_at_hand(self, trained: Trained | None) -> Heard | None:
        """For extras, which are worth neither a download nor an error."""
        origin = trained.origin if trained else None
        if not trained or not origin or origin.stage is None or isinstance(self.text, UserError):
            return None
        corpus = origin.config.data.corpus
        is_kept = self.text or (origin.folder and (origin.folder / "text.npz").exists())
        try:
            if not is_kept and corpus in TERMS and not (data_home() / corpus).exists():
                raise UserError(f"{corpus} has not been fetched.")
            return self.heard(trained)
        except UserError as error:
            self.text = error
            notice(f"Which words the model had heard cannot be counted. {error}")
            return None

    def held_out(
        self,
        trained: Trained,
        corpus: str | None = None,
        format: str | None = None,  # of `corpus`; None: as the run's
        halve: bool = True,
        keeps: Callable[[str], object] = bool,  # Which of its words and marks are kept?
    ) -> HeldOut:
        """All ages of the run's held-out text together, or the whole of another corpus."""
        if corpus:
            return from_corpus(trained, corpus, format, halve, keeps)
        return all_ages(self.heard(trained).stages, halve)


def stage_heard(trained: Trained) -> int:
    if trained.origin is None or trained.origin.stage is None:
        raise UserError("This model was saved in mid-stage. Use a stage-N.pt, or its --run-dir.")
    return trained.origin.stage


def _is_a_corpus(path: Path) -> bool:
    """By its name, or for a text file, by CHAT's speakers at the start of its lines."""
    if path.suffix.lower() == ".txt":
        lines = list(islice(filter(str.strip, File.at(path).lines()), 50))
        return sum(bool(SPEAKER.match(line.strip())) for line in lines) > len(lines) / 3
    return path.suffix.lower() in (".cha", ".zip", ".train", ".dev", ".test")


def _read_texts(
    name: str, column: str | None, keep_stars: bool
) -> list[tuple[str, records.Record]]:
    """A text file's lines, a table's texts with its other columns, or a corpus's utterances."""
    path = locate(name)
    if path.is_file() and not _is_a_corpus(path):
        file = File.at(path)
        if column or text_column(file) or not records.has_columns(file, ["gloss"]):
            fix = "Give it a header with `text`, or for `score`, name a column: --set column=NAME."
            rows = read_texts(file, fix, column, keep_stars)
            if texts := [text for text, _ in rows if text.strip()]:
                show_first(path, repr(texts[0]), texts)
            return rows
    settings = DataConfig(corpus=name)
    chosen = select_any_age(read_speech(settings), settings)
    left_out = "; ".join(f"{count:,} {reason}" for reason, count in chosen.left_out.items())
    notice(f"Read {name} as a corpus: {len(chosen.rows):,} utterances. Left out: {left_out or 0}.")
    return [(text, {}) for text in chosen.speech.texts(chosen.rows)]


def rows_given(
    data: str | None,
    text: str | None,
    default: str | None,
    column: str | None = None,
    keep_stars: bool = False,
) -> list[tuple[str, records.Record]]:
    if data and text:
        raise UserError("Give --data or --set text=, but not both.")
    rows = _read_texts(data, column, keep_stars) if data else [(text or default or "", {})]
    if not any(text.strip() for text, _ in rows):
        raise UserError("There is no text. Give --data FILE, a text a line, or --set text='...'.")
    return rows


def texts_given(data: str | None, text: str | None, default: str | None) -> list[str]:
    return [text for text, _ in rows_given(data, text, default)]


def own_path(data: str | None) -> Path | None:
    """Where the user's own data is. None for a named data set."""
    own = data and data not in TERMS and Path(data).expanduser().exists()
    return Path(str(data)).expanduser().resolve() if own else None


def short_name(data: str | None) -> str | None:
    return f"{path.parent.name}/{path.name}" if (path := own_path(data)) else data


def content_digest(names: Iterable[str]) -> str | None:
    """It starts with a letter, so that no spreadsheet takes it for a number."""
    files = [file for name in names for file in find_files(locate(name), skipped=[])]
    return "d" + digest_of(files)[:11] if files else None
