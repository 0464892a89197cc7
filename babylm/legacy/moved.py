"""Every import path of an earlier release still works, through this table."""

import sys
from collections.abc import Sequence
from importlib import import_module
from importlib.abc import Loader, MetaPathFinder
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from types import ModuleType
from typing import Any

# An old module -> the modules that now hold its names. If it still exists, its own come first.
_MOVED = {
    "cli.choose_run": "training.choose legacy.names",
    "cli.evaluate": "legacy.names",
    "cli.summaries": "training.summaries legacy.names",
    "data.chat": "data.readers.chat legacy.names",
    "data.chat_words": "data.readers.chat_words",
    "data.childes_db": "data.readers.childes_db legacy.names",
    "data.corpus": "data.audit",
    "data.lines": "data.readers.lines legacy.names",
    "data.prepare": "data.audit",
    "data.prose": "data.readers.prose",
    "data.sequences": "legacy.names",
    "data.table": "data.readers.table legacy.names",
    "evaluation.acquisition": "evaluation.children.acquisition evaluation.children.words",
    "evaluation.conllu": "evaluation.readers.conllu",
    "evaluation.glue_files": "evaluation.readers.glue",
    "evaluation.pair_files": "evaluation.readers.pairs",
    "evaluation.pairs": "evaluation.plain_scoring legacy.names",
    "evaluation.wordbank": "evaluation.readers.wordbank",
    "model.attention": "model.transformer legacy.names",
    "model.embedding": "model.transformer",
    "model.encoder": "model.transformer",
    "model.heads": "model.transformer",
    "model.onednn": "legacy.names",
    "runs.results": "spreadsheets",
    "training.loss": "model.kernels model.shapes legacy.names",
    "training.objectives": "training.registry training.word_order",
    "training.update": "legacy.names",
    "training.validation": "runs.perplexity",
}


def _forward(module: ModuleType) -> None:
    homes = _MOVED[module.__name__.removeprefix("babylm.")].split()

    def find(name: str) -> Any:
        for home in homes if not name.startswith("__") else ():
            if name in vars(found := import_module(f"babylm.{home}")):
                return vars(found)[name]
        raise AttributeError(f"module {module.__name__!r} has no attribute {name!r}")

    vars(module)["__getattr__"] = find


class _Gone(Loader):
    def exec_module(self, module: ModuleType) -> None:
        _forward(module)


class _StillThere(SourceFileLoader):
    def exec_module(self, module: ModuleType) -> None:
        super().exec_module(module)
        _forward(module)


class _Finder(MetaPathFinder):
    def find_spec(
        self, name: str, path: Sequence[str] | None, target: Any = None
    ) -> ModuleSpec | None:
        if not name.startswith("babylm.") or name.removeprefix("babylm.") not in _MOVED:
            return None
        spec = PathFinder.find_spec(name, path)
        if spec is None or spec.origin is None:
            return ModuleSpec(name, _Gone())
        spec.loader = _StillThere(name, spec.origin)
        return spec


def keep_old_import_paths() -> None:
    sys.meta_path.insert(0, _Finder())
