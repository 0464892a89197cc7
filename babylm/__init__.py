"""A lab for how a small language model learns grammar from what children hear.

    import babylm
    model = babylm.train("demo", run_dir="runs/a", stage=3)
    model.score(["the dogs are happy .", "the dogs is happy ."])
    babylm.evaluate(model, "pairs")

The two papers are twelve files, which docs/tour.md lists. The core around them is data/, model/,
training/, evaluation/ and runs/. It never imports report/, lab/ or upgrade/: only cli/ and this
file join those up.
"""

import os
from importlib import import_module
from typing import TYPE_CHECKING, Any

from babylm.messages import UserError as UserError
from babylm.source import PACKAGE

if TYPE_CHECKING:
    from babylm.cli.api import LanguageModel, evaluate, load, load_cell, load_roberta, save_table
    from babylm.cli.experiment import experiment_options, paper_options
    from babylm.cli.train import held_out, train, words_by_stage
    from babylm.lab.corpus_tools import search, tag
    from babylm.lab.designs.templates import make_items
    from babylm.lab.findings import Finding, Scores, findings_table, scores_table
    from babylm.lab.screening import screen
    from babylm.lab.studies.study import study
    from babylm.report.published import published_zorro

__version__ = "0.4.0"

# On Linux, torch's idle threads spin 300,000 times before they sleep, which slows a run many times
# over on a busy machine. With no spinning at all, a run takes twice as long on an idle one.
os.environ.setdefault("GOMP_SPINCOUNT", "3000")

HAS_LAB = (PACKAGE / "lab" / "__init__.py").exists()
if (PACKAGE / "upgrade" / "__init__.py").exists():
    import_module("babylm.upgrade")  # It fills the dictionary UPGRADES of formats.py.

_HOMES = {
    "train": "cli.train",
    "words_by_stage": "cli.train",
    "held_out": "cli.train",
    "evaluate": "cli.api",
    "load": "cli.api",
    "load_roberta": "cli.api",
    "save_table": "cli.api",
    "LanguageModel": "cli.api",
    "experiment_options": "cli.experiment",
    "paper_options": "cli.experiment",
    "Finding": "lab.findings",
    "Scores": "lab.findings",
    "findings_table": "lab.findings",
    "scores_table": "lab.findings",
    "published_zorro": "report.published",
    "study": "lab.studies.study",
    "load_cell": "cli.api",
    "make_items": "lab.designs.templates",
    "screen": "lab.screening",
    "search": "lab.corpus_tools",
    "tag": "lab.corpus_tools",
}
__all__ = [
    "Finding",
    "LanguageModel",
    "Scores",
    "UserError",
    "evaluate",
    "experiment_options",
    "findings_table",
    "held_out",
    "load",
    "load_cell",
    "load_roberta",
    "make_items",
    "paper_options",
    "published_zorro",
    "save_table",
    "scores_table",
    "screen",
    "search",
    "study",
    "tag",
    "train",
    "words_by_stage",
]


def __getattr__(name: str) -> Any:
    """Each of those is imported at its first use, so that --help does not wait for torch."""
    if name not in _HOMES:
        raise AttributeError(f"module 'babylm' has no attribute {name!r}")
    return getattr(import_module(f"babylm.{_HOMES[name]}"), name)
