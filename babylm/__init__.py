"""A lab for how a small language model learns grammar from what children hear. See api.py."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from babylm.legacy.moved import keep_old_import_paths
from babylm.messages import UserError

if TYPE_CHECKING:
    from babylm.api import (
        LanguageModel,
        evaluate,
        load,
        load_roberta,
        make_items,
        save_table,
        study,
        train,
    )

__version__ = "0.3.0"
__all__ = [
    "LanguageModel",
    "UserError",
    "evaluate",
    "load",
    "load_roberta",
    "make_items",
    "save_table",
    "study",
    "train",
]
keep_old_import_paths()


def __getattr__(name: str) -> Any:
    """The API is imported at first use, so that --help does not wait for torch."""
    if name not in __all__:
        raise AttributeError(f"module 'babylm' has no attribute {name!r}")
    return getattr(import_module("babylm.api"), name)
