"""A model with all that is needed to use it."""

from dataclasses import dataclass

import torch

from babylm.config import Config
from babylm.data.tokenizer import Tokenizer
from babylm.messages import UserError
from babylm.model.heads import Model
from babylm.runs.checkpoint import Checkpoint


@dataclass(frozen=True)
class Trained:
    model: Model
    tokenizer: Tokenizer
    config: Config
    stage: int | None = None  # None: imported, not from a run
    step: int | None = None

    @classmethod
    def from_checkpoint(cls, checkpoint: Checkpoint, device: torch.device) -> "Trained":
        config, tokenizer = checkpoint.config, checkpoint.tokenizer
        model = Model(config, tokenizer)
        model.load_state_dict(checkpoint.weights)
        return cls(model.to(device).eval(), tokenizer, config, checkpoint.stage, checkpoint.step)

    @property
    def max_length(self) -> int:
        """The most tokens that a text may have, besides <s> and </s>."""
        return self.config.model.max_tokens - 2

    def require_fit(self, length: int) -> None:
        if length > self.max_length:
            raise UserError(f"The text has {length} tokens. Shorten it to {self.max_length}.")
