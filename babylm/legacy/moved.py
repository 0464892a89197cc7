"""Every import path of an earlier release still works, through this table.

Today's modules are imported by Python in the usual way. The finder below is asked last, and so
only about modules that no longer exist.
"""

import sys
from collections.abc import Callable, Sequence
from importlib import import_module
from importlib.abc import Loader, MetaPathFinder
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

# An old module, and the modules that now hold the names that it lost.
MOVED = {
    "cli.choose_run": "training.choose legacy.names",
    "cli.evaluate": "legacy.names",
    "cli.summaries": "training.summaries legacy.names",
    "data.chat": "data.readers.chat legacy.names",
    "data.chat_words": "data.readers.chat_words",
    "data.childes_db": "data.readers.childes_db legacy.names",
    "data.corpus": "data.audit",
    "data.lines": "data.readers.lines legacy.names",
    "data.prepare": "data.audit data.cache data.tokenizer",
    "data.prose": "data.readers.prose",
    "data.sequences": "legacy.names",
    "data.speech": "data.patterns",
    "data.table": "data.readers.table legacy.names",
    "evaluation.acquisition": "evaluation.children.acquisition evaluation.children.words",
    "evaluation.conllu": "evaluation.readers.conllu",
    "evaluation.glue_files": "evaluation.readers.glue",
    "evaluation.pair_files": "evaluation.readers.pairs",
    "evaluation.pairs": "evaluation.scoring legacy.names",
    "evaluation.plain_scoring": "evaluation.scoring legacy.names",
    "evaluation.wordbank": "evaluation.readers.wordbank",
    "model.attention": "model.transformer legacy.names",
    "model.batch": "legacy.names",
    "model.embedding": "model.transformer",
    "model.encoder": "model.transformer",
    "model.heads": "model.transformer",
    "model.kernels": "legacy.kernels",
    "model.onednn": "legacy.onednn legacy.kernels",
    "model.shapes": "model.batch",
    "report.page": "report.document",
    "runs.results": "spreadsheets",
    "training.loss": "legacy.kernels model.batch legacy.names",
    "training.objectives": "training.registry training.word_order",
    "training.update": "legacy.names",
    "training.validation": "runs.perplexity",
}


def old_names(module: str) -> Callable[[str], Any]:
    """A module's `__getattr__`. Python calls it only for a name that the module does not have."""
    homes = MOVED[module.removeprefix("babylm.")].split()

    def find(name: str) -> Any:
        if not name.startswith("_"):
            for home in homes:
                names = vars(import_module(f"babylm.{home}"))
                if name in names:
                    return names[name]
        raise AttributeError(f"module {module!r} has no attribute {name!r}")

    return find


class _GoneModules(MetaPathFinder, Loader):
    def find_spec(
        self, name: str, path: Sequence[str] | None, target: Any = None
    ) -> ModuleSpec | None:
        if name.startswith("babylm.") and name.removeprefix("babylm.") in MOVED:
            return ModuleSpec(name, self)
        return None

    def exec_module(self, module: ModuleType) -> None:
        vars(module)["__getattr__"] = old_names(module.__name__)


def keep_old_import_paths() -> None:
    sys.meta_path.append(_GoneModules())
