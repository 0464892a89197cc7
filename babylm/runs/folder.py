"""A run's folder, and the lock that keeps two trainers out of it. See docs/run-folder.md."""

import json
import re
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from itertools import count
from pathlib import Path
from typing import Any

import torch
from filelock import FileLock, Timeout  # It comes with torch.

from babylm.config import Config
from babylm.files import File, write_text
from babylm.messages import UserError, notice
from babylm.runs.checkpoint import Checkpoint, Damaged, config_from_json, config_to_json
from babylm.runs.trained import Trained

RUNS = Path("runs")


@dataclass(frozen=True)
class Run:
    path: Path

    @classmethod
    def open(cls, path: str | Path | None = None) -> "Run":
        """An existing run; by default, the one under runs/ that was trained last."""
        run = cls(Path(path).expanduser()) if path else cls.latest()
        if run is None:
            raise UserError(f"There is no run under {RUNS}/. Train one, or give --run-dir.")
        if not run.exists():
            raise UserError(f"{run.path} is not a run folder. Check the path.")
        return run

    @classmethod
    def latest(cls) -> "Run | None":
        runs = [cls(path.parent) for path in RUNS.rglob("meta.json")]
        return max((run for run in runs if run.exists()), key=cls._trained_at, default=None)

    def _trained_at(self) -> int:
        files = [self.path / "meta.json", *self.path.glob("*.pt")]
        return max(file.stat().st_mtime_ns for file in files)

    @property
    def results(self) -> Path:
        return self.path / "results"

    def exists(self) -> bool:
        has_settings = (self.path / "config.json").is_file() and (self.path / "meta.json").is_file()
        return has_settings or (self.path / "last.pt").is_file()

    def config(self) -> Config:
        path = self.path / "config.json"
        try:
            if not path.exists():
                raise Damaged(f"{path} is missing.")
            return config_from_json("\n".join(File.at(path).lines()), path)
        except Damaged:
            if checkpoint := self.newest_checkpoint():
                return checkpoint.config
            raise

    def meta(self) -> dict[str, Any]:
        with suppress(OSError, ValueError):
            return dict(json.loads((self.path / "meta.json").read_bytes()))
        return {}

    def metrics(self) -> list[dict[str, Any]]:
        rows = []
        with suppress(FileNotFoundError):
            for line in (self.path / "metrics.jsonl").read_bytes().splitlines():
                with suppress(ValueError):  # the last line of a killed run may be cut short
                    rows.append(json.loads(line))
        return rows

    def stages(self) -> list[int]:
        """The stages that are finished."""
        return _numbers(self.path, "stage")

    def snapshots(self) -> list[Path]:
        folder = self.path / "snapshots"
        return [folder / f"step-{step}.pt" for step in _numbers(folder, "step")]

    def stage_path(self, stage: int) -> Path:
        if stage not in self.stages():
            have = ", ".join(map(str, self.stages())) or "none"
            raise UserError(
                f"{self.path} has no stage {stage} (it has {have}). Choose another, or train on "
                "with --resume."
            )
        return self.path / f"stage-{stage}.pt"

    def load(self, stage: int, device: torch.device, edited: bool = False) -> Trained:
        try:
            return Trained.from_checkpoint(Checkpoint.load(self.stage_path(stage)), device, edited)
        except Damaged as error:
            raise Damaged(
                f"{error} If training stopped at this stage, `train.py --resume` restores it. "
                "Otherwise remove it, and the other stages can still be used."
            ) from None

    def newest_checkpoint(self) -> Checkpoint | None:
        """last.pt, or else the one before it, or else the end of the latest stage."""
        if not any(self.path.glob("*.pt")):
            return None
        stages = [f"stage-{stage}.pt" for stage in reversed(self.stages())]
        for name in ["last.pt", "last-previous.pt", *stages]:
            try:
                return Checkpoint.load(self.path / name)
            except Damaged as error:
                notice(f"Warning: {error} Using the previous checkpoint.")
        raise UserError(
            f"No checkpoint in {self.path} can be read. Start again in a new --run-dir."
        )

    def begin(self, start: Checkpoint, meta: dict[str, Any]) -> None:
        """Make the folder's files match the checkpoint that training starts from."""
        for leftover in [*self.path.glob(".*.tmp"), *self.path.glob("snapshots/.*.tmp")]:
            leftover.unlink()  # from a save that was killed
        write_text(self.path / "meta.json", json.dumps(meta, indent=2) + "\n")
        write_text(self.path / "config.json", config_to_json(start.config))
        write_text(self.path / "tokenizer.json", start.tokenizer.json)
        self._write_metrics(start)
        if start.finished:
            path = self.path / f"stage-{start.stage}.pt"
            try:
                Checkpoint.load(path)
            except Damaged:
                start.save(path)

    def set_aside_leftovers(self) -> None:
        """Results and snapshots that another model left here must not pass for the new one's."""
        for folder in (self.results, self.path / "snapshots"):
            if folder.is_dir() and any(folder.iterdir()):
                names = (folder.with_name(f"{folder.name}-earlier-{n}") for n in count(1))
                moved = folder.rename(next(name for name in names if not name.exists()))
                notice(f"{folder} is from another model, and is now {moved}.")

    def append_metrics(self, row: dict[str, Any]) -> None:
        with suppress(OSError), (self.path / "metrics.jsonl").open("ab") as file:
            file.write(
                json.dumps(row).encode() + b"\n"
            )  # if this fails, the next save puts it right

    def save_last(self, checkpoint: Checkpoint) -> bool:
        """Was it saved? If not, there has been a warning."""
        with _warn_if_unsaved(self.path / "last.pt"):
            checkpoint.save(self.path / "last.pt", keep_as=self.path / "last-previous.pt")
            self._write_metrics(checkpoint)
            return True
        return False

    def save_snapshot(self, checkpoint: Checkpoint) -> None:
        path = self.path / "snapshots" / f"step-{checkpoint.step}.pt"
        with _warn_if_unsaved(path):
            checkpoint.save(path)

    def save_stage(self, checkpoint: Checkpoint) -> None:
        path = self.path / f"stage-{checkpoint.stage}.pt"
        try:
            checkpoint.save(path)
        except OSError as error:  # to go on would lose this stage's weights for good
            raise UserError(
                f"Could not save {path} ({error.strerror}). Make room, then --resume from the "
                "previous checkpoint."
            ) from None
        if not self.save_last(checkpoint):
            raise UserError(f"Could not save {self.path / 'last.pt'}. Make room, then --resume.")

    def _write_metrics(self, checkpoint: Checkpoint) -> None:
        text = "".join(json.dumps(row) + "\n" for row in checkpoint.metrics)
        # Windows cannot replace a file that is open elsewhere. The checkpoint has every row.
        with suppress(PermissionError):
            write_text(self.path / "metrics.jsonl", text)


@contextmanager
def _warn_if_unsaved(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        notice(f"Warning: could not save {path} ({error.strerror}). The previous checkpoint stays.")


def _numbers(folder: Path, prefix: str) -> list[int]:
    matches = (re.fullmatch(rf"{prefix}-(\d+)\.pt", path.name) for path in folder.glob("*.pt"))
    return sorted(int(match[1]) for match in matches if match)


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    """Hold a run's folder for training, or refuse if someone else does."""
    with ExitStack() as stack:
        try:
            stack.enter_context(FileLock(folder / ".lock", timeout=0))
        except Timeout:
            raise UserError(
                f"Another trainer is using {folder}. Stop it, or choose another --run-dir."
            ) from None
        yield
