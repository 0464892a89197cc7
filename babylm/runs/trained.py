"""A model with all that is needed to use it."""

from dataclasses import dataclass, field

import torch
from torch import nn

from babylm.config import Config
from babylm.data.tokenizer import Tokenizer
from babylm.messages import UserError
from babylm.model.registry import build_model, device_of
from babylm.model.transformer import Model
from babylm.runs.checkpoint import Checkpoint


@dataclass(frozen=True)
class Origin:
    """What a model was trained on: enough to prepare that text again."""

    config: Config
    data_digest: str
    stage: int | None  # it had heard all of this stage; None: it was saved in mid-stage
    speech: dict  # as in Checkpoint
    code: list[dict[str, str]] = field(default_factory=list)  # as in Checkpoint


@dataclass(frozen=True)
class Trained:
    model: nn.Module
    tokenizer: Tokenizer
    config: Config
    stage: int | None = None  # None: imported, not from a run
    step: int | None = None
    origin: Origin | None = field(default=None, kw_only=True)  # None: a published model

    @classmethod
    def from_checkpoint(cls, checkpoint: Checkpoint, device: torch.device) -> "Trained":
        model = build_model(checkpoint.config, checkpoint.tokenizer)
        try:
            model.load_state_dict(checkpoint.weights)
        except RuntimeError as error:
            raise UserError(
                "These weights do not fit the model as the code now defines it. Undo the edit, "
                "train a new run, or use the copy of the code in the run's code/ folder.\n"
                + str(error)[:400]
            ) from None
        return cls.of_live_model(model.to(device).eval(), checkpoint)

    @classmethod
    def of_live_model(cls, model: nn.Module, saved: Checkpoint) -> "Trained":
        heard = saved.stage if saved.finished else None
        origin = Origin(saved.config, saved.data_digest, heard, saved.speech, saved.code)
        return cls(model, saved.tokenizer, saved.config, saved.stage, saved.step, origin=origin)

    @property
    def device(self) -> torch.device:
        return device_of(self.model)

    def transformer(self, what: str) -> Model:
        """The model, for something that looks inside a Transformer."""
        if not isinstance(self.model, Model):
            kind = self.config.model.kind
            raise UserError(f"{what} needs a Transformer, and this run's model.kind is {kind}.")
        return self.model

    @property
    def max_length(self) -> int:
        return self.config.model.max_length

    @property
    def causal(self) -> bool:
        """Is it a pure GPT, which has never seen a mask or a later token?"""
        return self.config.next_token.share == 1

    @property
    def looks_ahead(self) -> bool:
        """Has it only ever been asked, at a token that is not <mask>, for the token after it?"""
        masking = self.config.masking
        return self.config.next_token.share > 0 and masking.random == masking.unchanged == 0

    def require_fit(self, length: int) -> None:
        if length > self.max_length:
            raise UserError(f"The text has {length} tokens. Shorten it to {self.max_length}.")

    def require_masks(self, what: str) -> None:
        if self.causal:
            raise UserError(
                f"{what} needs a masked model, and this one was trained on next tokens alone "
                "(next_token.share=1). It can `generate`, and score with --scoring causal."
            )

    def require_next_tokens(self, what: str) -> None:
        if not self.config.next_token.share:
            raise UserError(
                f"{what} needs next-token training, and this model was trained on masks alone. "
                "Train one with --set next_token.share=1."
            )
