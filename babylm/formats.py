"""Every stored file names its format. Only babylm/upgrade/ knows the earlier ones."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

from babylm.messages import UserError

RUN_FORMAT = 3

# By the kind of thing that they convert. babylm/upgrade/__init__.py lists them.
UPGRADES: dict[str, Callable[..., Any]] = {}


def upgrade(kind: str, *stored: Any) -> Any:
    if kind not in UPGRADES:
        raise UserError("This is from an earlier release, and needs babylm/upgrade/. Restore that.")
    return UPGRADES[kind](*stored)


def migrate(
    kind: str, content: dict[str, Any], path: Path, today: int = RUN_FORMAT
) -> dict[str, Any]:
    """What the file at `path` holds, without its `format_version`."""
    version = content.get("format_version", 1)
    if version not in range(1, today + 1):
        raise UserError(f"{path} has format version {version}. Update babylm to open it.")
    if version < today:
        content = upgrade(kind, content, path)
    return {key: value for key, value in content.items() if key != "format_version"}
