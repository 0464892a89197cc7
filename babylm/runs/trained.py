"""A model with all that is needed to use it."""

import hashlib
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import torch
from torch import nn

from babylm.config import Config
from babylm.data.tokenizer import Tokenizer
from babylm.hardware import device_of
from babylm.messages import UserError
from babylm.model.transformer import Model
from babylm.runs.checkpoint import Checkpoint, Weights


@dataclass(frozen=True)
class Origin:
    """What a model was trained on: enough to find that text again. Fields are as in Checkpoint."""

    config: Config
    text_digest: str
    stage: int | None  # It had heard all of this stage. None: it was saved in mid-stage.
    speech: dict[str, Any]
    earlier: dict[str, Any] = field(default_factory=dict)
    edited: bool = False
    name: str | None = None
    folder: Path | None = None

    @classmethod
    def of(cls, saved: Checkpoint, edited: bool = False) -> "Origin":
        heard = saved.stage if saved.finished else None
        known = saved.speech, saved.earlier, saved.edited or edited, saved.name, saved.folder
        return cls(saved.config, saved.text_digest, heard, *known)


@dataclass(frozen=True)
class Trained:
    model: nn.Module
    tokenizer: Tokenizer
    config: Config
    stage: int | None = None  # None: imported, not from a run
    step: int | None = None
    origin: Origin | None = field(default=None, kw_only=True)  # None: a published model

    @classmethod
    def from_checkpoint(
        cls, saved: Checkpoint, device: torch.device, edited: bool = False
    ) -> "Trained":
        """It is refused if today's code does not give its fingerprint, unless `edited`."""
        model = saved.model_with(saved.tested_weights).eval()
        changed = saved.what_has_changed(model)
        if changed and not edited:
            raise saved.refusal(changed)
        origin = Origin.of(saved, edited=bool(changed))
        model = model.to(device)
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
    def is_untrained(self) -> bool:
        return self.step == 0 and not self.config.init_from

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


def weights_name(source: Trained | Checkpoint) -> str:
    """What results call these weights: a digest, after a letter for the sake of spreadsheets."""
    weights: Weights
    if isinstance(source, Checkpoint):
        weights, stored = source.tested_weights, source.name
    else:
        weights, stored = source.model.state_dict(), source.origin.name if source.origin else None
    digest = hashlib.sha256(source.tokenizer.json.encode())
    for name, tensor in weights.items():
        if isinstance(source, Trained) and not tensor.isfinite().all():
            raise UserError(
                f"The model's weights are not finite numbers: {name} has NaN or infinity. It has "
                "diverged or been damaged. Use an earlier stage, or train again."
            )
        digest.update(tensor.detach().cpu().contiguous().numpy().tobytes())
    return stored or "w" + digest.hexdigest()[:11]
