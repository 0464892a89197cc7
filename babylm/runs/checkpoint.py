"""The one format of last.pt, stage-N.pt and snapshots. Each file stands on its own."""

import io
import json
import pickle
import zipfile
from dataclasses import asdict, dataclass, field, fields
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from babylm.config import Config
from babylm.data.tokenizer import Tokenizer
from babylm.data.vocabulary import restore_tokenizer
from babylm.files import ZIP_ERRORS, atomic_write
from babylm.messages import UserError
from babylm.settings import flatten, override

FORMAT_VERSION = 1


class Damaged(UserError):
    """A file that was cut short or is not ours. Another copy may do."""


@dataclass
class Checkpoint:
    config: Config
    tokenizer: Tokenizer
    data_digest: str
    weights: dict[str, Tensor]
    stage: int = 0
    finished: bool = False  # is that stage over?
    step: int = 0  # from the run's start
    stage_step: int = 0  # from the stage's start
    optimizer: dict[str, Any] | None = None  # if training goes on with it
    metrics: list[dict[str, Any]] = field(default_factory=list)  # metrics.jsonl up to this step
    unlogged: Tensor = field(default_factory=lambda: torch.zeros(0))  # summed since the last row
    speech: dict[str, Any] = field(default_factory=dict)  # its corpus's language and final_marks
    code: list[dict[str, str]] = field(default_factory=list)  # the versions that made the weights

    def has_finished(self, stage: int) -> bool:
        return stage < self.stage or (stage == self.stage and self.finished)

    def save(self, path: Path, keep_as: Path | None = None) -> None:
        content = {entry.name: getattr(self, entry.name) for entry in fields(self)}
        content |= {"config": config_to_json(self.config), "tokenizer": self.tokenizer.json}
        content["weights"] = {name: tensor.cpu() for name, tensor in self.weights.items()}
        buffer = io.BytesIO()  # so that a full disk raises OSError, which torch.save would hide
        torch.save({"format_version": FORMAT_VERSION, **content}, buffer)
        with atomic_write(path, keep_as) as stream:
            stream.write(buffer.getbuffer())

    @classmethod
    def load(cls, path: Path) -> "Checkpoint":
        damaged = Damaged(f"{path} is damaged, or is not a checkpoint of ours.")
        try:
            with zipfile.ZipFile(path) as archive:  # torch.load does not verify the checksums
                if archive.testzip():
                    raise damaged
            content = torch.load(path, map_location="cpu", weights_only=True)  # runs no code
        except FileNotFoundError:
            raise Damaged(f"{path} does not exist.") from None
        except (OSError, ValueError, pickle.UnpicklingError, *ZIP_ERRORS):
            raise damaged from None
        if not isinstance(content, dict) or "format_version" not in content:
            raise damaged
        _check_version(content.pop("format_version"), path)
        content["config"] = config_from_json(content["config"], path)
        content["tokenizer"] = restore_tokenizer(content["tokenizer"])
        content.setdefault("code", [{}])  # The first two releases kept no record of their code.
        return cls(**content)


def config_to_json(config: Config) -> str:
    return json.dumps({"format_version": FORMAT_VERSION, **asdict(config)}, indent=2) + "\n"


def config_from_json(text: str, path: Path) -> Config:
    try:
        values = json.loads(text)
        version = values.pop("format_version")
    except (ValueError, KeyError, TypeError, AttributeError):
        raise Damaged(f"{path} is damaged, or is not a run's settings.") from None
    _check_version(version, path)
    return override(Config(), {"data.reading_rules": 1} | flatten(values))


def _check_version(version: Any, path: Path) -> None:
    if version != FORMAT_VERSION:
        raise UserError(f"{path} has format version {version}. Update babylm to open it.")
