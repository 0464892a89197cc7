"""The one way to save a result, and to find it again.

    results/TASK.csv, results/TASK/   the rows and their details, as results.py writes them
    results/.store/KEY.json           a finished request's rows, under a key of all it depends on
    results/.store/code/              which code computed the rows of each stage and method
    results/.store/names.json         which of the user's files each name in `data` stands for

Each row names its weights and its data by their content, so no other model's can pass for it.
"""

import hashlib
import json
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from babylm.config import ModelConfig
from babylm.files import write_text
from babylm.messages import UserError, notice
from babylm.runs.checkpoint import Checkpoint, Damaged
from babylm.runs.code import Code, changed_files, digest_of_code, name_files, testing_code
from babylm.runs.folder import Run
from babylm.runs.lock import in_turn
from babylm.runs.reads import Inputs, are_unchanged
from babylm.runs.results import (
    Result,
    Row,
    detail_path,
    method_of,
    read_rows,
    result_place,
    save_result,
)
from babylm.runs.trained import Trained


@dataclass(frozen=True)
class Store:
    folder: Path

    @classmethod
    def of(cls, run: Run) -> "Store":
        return cls(run.path / "results")

    @classmethod
    def of_baselines(cls, run: Run) -> "Store":
        """The n-grams that nobody asked for stay out of the files that users' scripts read."""
        return cls(run.path / "results" / ".baselines")

    def save(self, result: Result, code: Code | None = None) -> None:
        save_result(self.folder, result)
        name = _code_file(result.task, result.stage, result.method)
        write_text(self.folder / ".store" / name, json.dumps(code or testing_code()))

    def code_behind(self, rows: list[Row]) -> list[Code]:
        """The code that computed them. It is empty for rows from a release that kept no record."""
        names = {_code_file(row["task"], row["stage"], row) for row in rows}
        return [self._read(name) for name in sorted(names)]

    def attempt(self, write: Callable[..., None], *what: Any) -> OSError | UserError | None:
        """Hours of evaluation should not end unprinted because a file could not be written."""
        try:
            write(*what)
        except (OSError, UserError) as error:
            return error
        return None

    def find(self, result: Result, weights: str | None) -> list[Row]:
        """The saved rows of a result's stage and method, if they are from these weights."""
        wanted = result.stage, method_of(result.method), weights
        rows = read_rows(self.folder, result.task)
        return [row for row in rows if (row["stage"], method_of(row), row.get("weights")) == wanted]

    def remember(self, key: str, results: list[Result], inputs: Inputs | None = None) -> None:
        details = [
            detail_path(Path(), r.task, r.stage, method_of(r.method)).with_suffix(suffix).as_posix()
            for r in results
            for suffix, there in ((".csv", r.items), (".npz", r.arrays))
            if there
        ]
        rows = [row for result in results for row in result.rows]
        record = {"rows": rows, "details": details, "inputs": inputs or {}}
        record["code"] = list(map(digest_of_code, self.code_behind(rows)))
        write_text(self.folder / ".store" / f"{key}.json", json.dumps(record, default=str))

    def recall(self, key: str) -> list[Row] | None:
        """The rows of a finished request, if its inputs are the same and its files still there."""
        record = self._read(f"{key}.json")
        if not record.get("rows") or not all((self.folder / d).exists() for d in record["details"]):
            return None
        if not are_unchanged(record.get("inputs", {})):
            return None
        if record.get("code") != list(map(digest_of_code, self.code_behind(record["rows"]))):
            return None  # Other code has written over its rows since then.
        there = set(map(_identity, read_rows(self.folder, record["rows"][0]["task"])))
        return record["rows"] if there.issuperset(map(_identity, record["rows"])) else None

    def name_for(self, path: Path, digest: str | None) -> str:
        """`folder/file`, with more of its path if another file has that name here."""
        name = f"{path.parent.name}/{path.name}"
        with suppress(OSError), in_turn(self.folder / ".store" / "lock"):
            names, above = self._read("names.json"), list(path.parts[:-2])
            while name in names and not _may_take(names[name], path, digest):
                name = f"{above.pop().strip('/') if above else '_'}/{name}"
            names[name] = [str(path), digest]
            write_text(self.folder / ".store" / "names.json", json.dumps(names, indent=1))
        return name

    def source_of(self, name: str) -> str:
        return self._read("names.json").get(name, [name])[0]

    def _read(self, name: str) -> dict[str, Any]:
        with suppress(OSError, ValueError, TypeError):
            return dict(json.loads((self.folder / ".store" / name).read_bytes()))
        return {}


def _code_file(task: str, stage: int | None, method: Row) -> str:
    _, place = result_place(stage, method_of(method))
    return detail_path(Path("code"), task, stage, place).as_posix() + ".json"


def _may_take(claim: list[str], path: Path, digest: str | None) -> bool:
    """A name stays with its file, through edits, and follows it if it moves."""
    holder, held = claim
    return holder == str(path) or (held == digest and not Path(holder).exists())


def _identity(row: Row) -> str:
    content = row.get("weights") or None, row.get("data_digest") or None
    stage, method = result_place(row["stage"], method_of(row))
    return repr((stage, sorted(method.items()), row["subset"], row["metric"], content))


def weights_digest(source: Trained | Checkpoint) -> str:
    """Of all that decides a model's answers. It starts with a letter, for spreadsheets' sake."""
    weights = source.weights if isinstance(source, Checkpoint) else source.model.state_dict()
    usual = vars(ModelConfig()) | {"attention": source.config.model.attention}
    design = {key: value for key, value in vars(source.config.model).items() if value != usual[key]}
    digest = hashlib.sha256(repr(design).encode() + source.tokenizer.json.encode())
    for name, tensor in weights.items():
        if isinstance(source, Trained) and not tensor.isfinite().all():
            raise UserError(
                f"The model's weights are not finite numbers: {name} has NaN or infinity. It has "
                "diverged or been damaged. Use an earlier stage, or train again."
            )
        digest.update(tensor.detach().cpu().contiguous().numpy().tobytes())
    return "w" + digest.hexdigest()[:11]


def current_results(run: Run) -> dict[str, list[Row]]:
    """By task. Rows from other weights are left out. Those that name none have no `weights`."""
    now: dict[int | None, str | None] = {}
    for stage in run.stages():
        with suppress(Damaged):
            now[stage] = weights_digest(Checkpoint.load(run.stage_path(stage)))
    found: dict[str, list[Row]] = {}
    for path in sorted(Store.of(run).folder.glob("*.csv")):
        rows = read_rows(path.parent, path.stem)
        for row in rows:
            if row["stage"] not in now:  # its checkpoint is gone, so it cannot be checked
                row["weights"] = ""
        fresh = [row for row in rows if row.get("weights", "") in ("", now.get(row["stage"]))]
        if len(fresh) < len(rows):
            notice(f"{path} has rows from other weights, which are left out. Evaluate them again.")
        if not rows:
            notice(f"{path} has no rows that can be read, and is left out.")
        if files := _edited_since(Store.of(run).code_behind(fresh)):
            notice(
                f"Warning: {path} has rows from other code than today's, which differs in "
                f"{name_files(files)}. Evaluate them again."
            )
        found |= {path.stem: fresh} if fresh else {}
    return found


def _edited_since(versions: list[Code]) -> list[str]:
    """The package's files that differ today. What a notebook registered cannot be checked here."""
    today = testing_code()
    names = {name for code in versions if code for name in changed_files(code, today)}
    return sorted(name for name in names if name.endswith(".py"))
