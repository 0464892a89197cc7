"""What a task is asked. A task is a function from a Request to Results; tasks.py lists them."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TypeVar

from babylm.data.prepare import prepare
from babylm.data.stages import Stage, make_stages
from babylm.messages import UserError
from babylm.runs.folder import Run
from babylm.runs.trained import Trained
from babylm.settings import override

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

    def models(self) -> Iterator[Trained]:
        """One at a time, since a run's stages may not fit in memory together."""
        return map(self.load, self.stages)

    def options(self, defaults: Options) -> Options:
        return override(defaults, self.settings)

    def data_name(self) -> str | None:
        """--data as it is recorded in a result: the last part of its path."""
        return self.data and Path(self.data).resolve().name

    def corpus_stages(self, trained: Trained, corpus: str | None = None) -> list[Stage]:
        """The run's corpus (or another), split as it was for training."""
        if self.run is None and corpus is None:
            raise UserError(
                "This task uses a run's held-out text. Give --run-dir, or a --data file."
            )
        config = trained.config
        corpus = corpus or (self.run.config() if self.run else config).data.corpus
        config = replace(config, data=replace(config.data, corpus=corpus))
        return make_stages(prepare(config.data, trained.tokenizer), config)[0]
