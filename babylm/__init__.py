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
        load_cell,
        load_roberta,
        make_items,
        save_table,
        study,
        tag,
        train,
        words_by_stage,
    )
    from babylm.cli.experiment import experiment_options

__version__ = "0.2.0"
__all__ = [
    "LanguageModel",
    "UserError",
    "evaluate",
    "experiment_options",
    "load",
    "load_cell",
    "load_roberta",
    "make_items",
    "save_table",
    "study",
    "tag",
    "train",
    "words_by_stage",
]
keep_old_import_paths()


def __getattr__(name: str) -> Any:
    """The API is imported at first use, so that --help does not wait for torch."""
    if name not in __all__:
        raise AttributeError(f"module 'babylm' has no attribute {name!r}")
    home = "babylm.cli.experiment" if name == "experiment_options" else "babylm.api"
    return getattr(import_module(home), name)
