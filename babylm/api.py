"""For notebooks and scripts.

import babylm
model = babylm.load("runs/demo", stage=3)
model.score(["the dogs are happy .", "the dogs is happy ."])
"""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from babylm.evaluation.attention import attention_weights
from babylm.evaluation.request import Request
from babylm.evaluation.tasks import TASKS
from babylm.evaluation.texts import fill_masks, score_texts
from babylm.hardware import choose_device
from babylm.messages import UserError, suggest
from babylm.runs.checkpoint import Checkpoint
from babylm.runs.folder import Run
from babylm.runs.results import Row
from babylm.runs.roberta import import_roberta
from babylm.runs.trained import Trained


@dataclass(frozen=True, repr=False)
class LanguageModel(Trained):
    """Has `model` (a torch module), `tokenizer`, `config`, `stage` and `step`."""

    run: Run | None = None

    def score(self, texts: str | Iterable[str], scoring: str = "pll") -> list[Row]:
        """A row per text: `text`, `surprisal` in nats, `tokens`, and `words` with their own."""
        return score_texts(self, [texts] if isinstance(texts, str) else list(texts), scoring)

    def fill(self, text: str, top: int = 5) -> list[Row]:
        """For each <mask>, a row per guess: `mask`, `rank`, `word` and `probability`."""
        return fill_masks(self, text, top)

    def attention(self, text: str) -> tuple[list[str], np.ndarray]:
        """The tokens, and their weights as [layers, heads, from, to]."""
        return attention_weights(self, text)

    def evaluate(
        self,
        task: str,
        data: str | Path | None = None,
        scoring: str | None = None,
        limit: int | None = None,
        seed: int = 0,
        **options: Any,
    ) -> list[Row]:
        """The rows that `evaluate.py TASK --json` prints. Nothing is written."""
        if task not in TASKS:
            raise UserError(f"There is no task {task!r}. {suggest(task, TASKS)}")
        path = None if data is None else str(data)
        request = Request(self._load, [self.stage], self.run, path, scoring, limit, seed, options)
        return [row for result in TASKS[task](request) for row in result.rows]

    def _load(self, stage: int | None) -> Trained:
        other = self.run and stage is not None and stage != self.stage
        return self.run.load(stage or 0, self.model.device) if self.run and other else self

    def __repr__(self) -> str:
        return f"LanguageModel(recipe={self.config.recipe!r}, stage={self.stage}, step={self.step})"


def load(
    path: str | Path | None = None, stage: int | None = None, device: str = "auto"
) -> LanguageModel:
    """A run after a stage, or a .pt file. By default, the run trained last, at its last stage."""
    if path and stage is None and Path(path).is_file():
        trained = Trained.from_checkpoint(Checkpoint.load(Path(path)), choose_device(device))
        return LanguageModel(**vars(trained))
    run = Run.open(path)
    stage = max(run.stages(), default=0) if stage is None else stage
    return LanguageModel(**vars(run.load(stage, choose_device(device))), run=run)


def load_roberta(name: str | Path, device: str = "auto") -> LanguageModel:
    """A folder in RoBERTa's format, or such a model's name on the Hugging Face hub."""
    return LanguageModel(**vars(import_roberta(str(name), choose_device(device))))
