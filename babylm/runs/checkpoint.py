"""The one format of last.pt, stage-N.pt and snapshots. Each file stands on its own."""

import io
import json
import pickle
import zipfile
from contextlib import suppress
from dataclasses import asdict, dataclass, field, fields
from pathlib import Path, PureWindowsPath
from typing import Any

import torch
from torch import Tensor, nn

from babylm.config import Config
from babylm.data.prepare import restore_tokenizer
from babylm.data.tokenizer import Tokenizer
from babylm.files import ZIP_ERRORS, atomic_write
from babylm.formats import RUN_FORMAT, migrate
from babylm.messages import UserError
from babylm.model.registry import build_model
from babylm.runs.fingerprint import reference_logits, same_logits, token_ids
from babylm.settings import PATHS, PATTERNS, flatten, override

Weights = dict[str, Tensor]
_PATTERNS = (*PATTERNS, "data.include")


class Damaged(UserError):
    """A file that was cut short or is not ours. Another copy may do."""


class Edited(UserError):
    """Today's code is not the code that trained some weights."""


@dataclass
class Checkpoint:
    """All that training needs to go on. The loop keeps one of these up to date."""

    config: Config
    tokenizer: Tokenizer
    text_digest: str  # of the text that it trains on
    weights: Weights
    averaged_weights: Weights | None = None  # with training.average_steps
    optimizer: dict[str, Any] | None = None  # if training goes on with it
    stage: int = 0
    finished: bool = False  # Is that stage over?
    step: int = 0  # from the run's start
    stage_step: int = 0  # from the stage's start
    metrics: list[dict[str, Any]] = field(default_factory=list)  # metrics.jsonl up to this step
    unlogged: Tensor = field(default_factory=lambda: torch.zeros(0))  # losses since the last row
    speech: dict[str, Any] = field(default_factory=dict)  # its corpus's language and final_marks
    edited: bool = False  # Was the run ever resumed with --edited?
    earlier: dict[str, Any] = field(default_factory=dict)  # what only babylm/upgrade/ reads
    first_steps: dict[str, list[float]] | None = None  # With the next two, its fingerprint.

    # These four are set by `load`.
    token_ids: list[int] | None = field(default=None, init=False)
    answers: Tensor | None = field(default=None, init=False)  # from reference_logits
    name: str | None = field(default=None, init=False)  # of its weights in results, if unusual
    folder: Path | None = field(default=None, init=False)  # where its run's text may be

    @property
    def tested_weights(self) -> Weights:
        return self.averaged_weights or self.weights

    def has_finished(self, stage: int) -> bool:
        return stage < self.stage or (stage == self.stage and self.finished)

    def model_with(self, weights: Weights) -> nn.Module:
        """The model as today's code defines it, on the CPU."""
        model = build_model(self.config, self.tokenizer)
        try:
            model.load_state_dict(weights)
        except RuntimeError as error:
            raise Edited(
                "These weights do not fit the model as the code now defines it. Undo the edit, "
                f"train a new run, or use the run's copy of its code.\n{str(error)[:400]}"
            ) from None
        return model

    def what_has_changed(self, model: nn.Module) -> str | None:
        """Which code would now score it differently. `model` has its tested weights."""
        if self.token_ids not in (None, token_ids(self.tokenizer)):
            return "tokenizer's"
        if self.answers is None:
            return None
        now = reference_logits(model, self.config, self.tokenizer)
        return None if same_logits(now, self.answers) else "model's"

    def refusal(self, code: str) -> Edited:
        return Edited(
            f"The {code} code has changed since {self.folder} was trained, and now gives other "
            "answers from the same input. Undo the edit, or unpack the run's code.zip and work "
            "from there, or train a new run. To go on with the edited code, add --edited (in "
            "Python, edited=True), which marks its results."
        )

    def save(self, path: Path, keep_as: Path | None = None) -> None:
        content = {entry.name: getattr(self, entry.name) for entry in fields(self) if entry.init}
        content["config"] = config_to_json(without_paths(self.config))
        content["tokenizer"] = self.tokenizer.json
        tested = self.model_with(self.tested_weights)
        content["answers"] = reference_logits(tested, self.config, self.tokenizer)
        content["token_ids"] = token_ids(self.tokenizer)
        buffer = io.BytesIO()  # torch.save would hide the OSError of a full disk.
        torch.save({"format_version": RUN_FORMAT, **content}, buffer)
        with atomic_write(path, keep_as) as stream:
            stream.write(buffer.getbuffer())

    @classmethod
    def load(cls, path: Path) -> "Checkpoint":
        content = migrate("checkpoint", _read(path), path)
        stored = {key: content.pop(key, None) for key in ("token_ids", "answers", "name")}
        content["config"] = _with_paths(config_from_json(content["config"], path), path)
        content["tokenizer"] = restore_tokenizer(content["tokenizer"])
        checkpoint = cls(**content)
        vars(checkpoint).update(stored, folder=path.parent)
        return checkpoint


def _read(path: Path) -> dict[str, Any]:
    damaged = Damaged(f"{path} is damaged, or is not a checkpoint of ours.")
    try:
        with zipfile.ZipFile(path) as archive:  # torch.load does not verify the checksums.
            if archive.testzip():
                raise damaged
        content = torch.load(path, map_location="cpu", weights_only=True)  # This runs no code.
    except FileNotFoundError:
        raise Damaged(f"{path} does not exist.") from None
    except (OSError, ValueError, pickle.UnpicklingError, *ZIP_ERRORS):
        raise damaged from None
    if not isinstance(content, dict) or "format_version" not in content:
        raise damaged
    return content


def without_paths(config: Config) -> Config:
    """A checkpoint is for sharing. It names its run's files, and not where they are.

    Patterns are left out, since they are how a user picks or removes a child by name.
    """
    values = flatten(config)
    names = {key: PureWindowsPath(values[key]).name for key in PATHS if values[key]}
    patterns = (key for key in _PATTERNS if values[key] and values[key] not in ("true", "false"))
    return override(config, names | dict.fromkeys(patterns, "(not shared)"))


def _with_paths(config: Config, path: Path) -> Config:
    """One that still lies in its run's folder finds them in config.json."""
    folder = path.parent.parent if path.parent.name == "snapshots" else path.parent
    with suppress(OSError, UserError, UnicodeError):
        runs = config_from_json((folder / "config.json").read_text("utf-8-sig"), folder)
        whole, names, own = flatten(runs), flatten(without_paths(runs)), flatten(config)
        return override(config, {k: whole[k] for k in PATHS + _PATTERNS if names[k] == own[k]})
    return config


def config_to_json(config: Config) -> str:
    return json.dumps({"format_version": RUN_FORMAT, **asdict(config)}, indent=2) + "\n"


def config_from_json(text: str, path: Path) -> Config:
    try:
        values = json.loads(text)
    except ValueError:
        values = None
    if not isinstance(values, dict) or "format_version" not in values:
        raise Damaged(f"{path} is damaged, or is not a run's settings.")
    values = flatten(migrate("settings", values, path))
    if unknown := sorted(values.keys() - flatten(Config()).keys()):
        key = unknown[0]
        raise UserError(
            f"{path} was saved with the setting {key}={values[key]}, which this code lacks. Put it "
            "back in config.py, or unpack the run's code.zip and work from there."
        )
    return override(Config(), values)
