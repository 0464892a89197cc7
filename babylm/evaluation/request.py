"""What a task is asked. A task is a function from a Request to Results; tasks.py lists them."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TypeVar

import torch

from babylm.data.corpus import pinned
from babylm.data.downloads import TERMS, locate
from babylm.data.prepare import prepare
from babylm.data.stages import Split, Stage, make_stages
from babylm.files import File
from babylm.messages import UserError, notice
from babylm.runs.folder import Run
from babylm.runs.trained import Trained
from babylm.settings import flatten, override

Options = TypeVar("Options")


@dataclass(frozen=True)
class NoOptions:
    pass


@dataclass(frozen=True)
class Request:
    load: Callable[[int | None], Trained]
    stages: Sequence[int | None] = (None,)  # None: a model that is not from a run
    run: Run | None = None
    data: str | None = None
    scoring: str | None = None
    limit: int | None = None
    seed: int = 0
    settings: Mapping[str, str] = field(default_factory=dict)  # from --set

    @classmethod
    def of(cls, trained: Trained) -> "Request":
        return cls(lambda stage: trained, [trained.stage])

    @classmethod
    def of_run(cls, run: Run, stages: Sequence[int], device: torch.device) -> "Request":
        return cls(lambda stage: run.load(stage or 0, device), stages, run)

    def models(self) -> Iterator[Trained]:
        """One at a time, since a run's stages may not fit in memory together."""
        return map(self.load, self.stages)

    def options(self, defaults: Options) -> Options:
        return override(defaults, self.settings)

    def changed(self, defaults: Options) -> str | None:
        """The options that are not at their defaults, as they are recorded in a result."""
        chosen, before = flatten(self.options(defaults)), flatten(defaults)
        return "; ".join(f"{k}={v}" for k, v in chosen.items() if v != before[k]) or None

    def texts(self, text: str | None, default: str | None = None) -> list[str]:
        """The lines of --data, or else the text from --set."""
        if self.data and text:
            raise UserError("Give --data or --set text=, but not both.")
        texts = list(File.at(locate(self.data)).lines()) if self.data else [text or default or ""]
        if not "".join(texts).strip():
            raise UserError(
                "There is no text. Give --data FILE, a text a line, or --set text='...'."
            )
        return texts[: self.limit]

    def data_name(self) -> str | None:
        """--data as it is recorded in a result: a data set's name, or `folder/file`."""
        if not self.data or self.data in TERMS or not Path(self.data).expanduser().exists():
            return self.data
        path = Path(self.data).expanduser().resolve()
        return f"{path.parent.name}/{path.name}"

    def held_out(
        self,
        trained: Trained,
        corpus: str | None = None,
        format: str | None = None,  # of `corpus`; None: as the run's
        halve: bool = True,
    ) -> Stage:
        """All ages of the run's corpus (or of another) as one stage, split as for training.

        Where the run has no test split, validation stands in: the second half of it if `halve`.
        """
        if self.run is None and corpus is None:
            raise UserError(
                "This task needs held-out text. Give a --run-dir, or a corpus as --data."
            )
        data = (self.run.config() if self.run else trained.config).data  # the corpus may have moved
        if corpus:
            format = format or pinned(data).format
            data = replace(data, corpus=corpus, format=format, train_tokens=None)
        prepared = prepare(data, trained.tokenizer)
        if corpus:
            for note in prepared.about["notes"]:
                notice(note)
        elif self.run and self.run.meta().get("data_digest") not in (None, prepared.digest()):
            raise UserError(
                f"The corpus in {data.corpus} has changed since {self.run.path} trained on it, so "
                "the test could hold training text. Undo the change, or train a new run."
            )
        stages, _ = make_stages(prepared, replace(trained.config, data=data))
        train = Split.join([stage.train for stage in stages])
        validation = Split.join([stage.validation for stage in stages])
        test = Split.join([stage.test for stage in stages])
        if not len(test.sequences):
            halves = [stage.validation.halves() for stage in stages]
            validation, test = (
                map(Split.join, zip(*halves, strict=True)) if halve else [validation] * 2
            )
        return Stage(0, train, validation, test)
