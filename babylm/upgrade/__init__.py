"""Converts what earlier releases stored. Nothing else in the package knows an earlier format.

    format              releases                     file
    run folder 1        ebaf2a7, a54fb56, e873dd3    runs.py
    run folder 2        a698c47                      runs.py, with masking.py and stems.py
    reading rules 1-3   ebaf2a7, a54fb56, e873dd3    text.py, with reading.py
    study folders 1-3   a54fb56, e873dd3, a698c47    studies.py

An old checkpoint is converted as it is read, and its file is left as it is. A run in folder format
1 gets its text.npz when its text is first needed. A study's rows in formats 1 and 2 gain a column.
"""

from functools import partial
from importlib import import_module
from typing import Any

from babylm.data.masking import MASKING_RULES
from babylm.formats import UPGRADES
from babylm.upgrade import masking

_CONVERTERS = {
    "settings": "runs.settings",
    "checkpoint": "runs.checkpoint",
    "export": "runs.export",
    "tokenizer to export": "sharing.tokenizer_to_export",
    "stems": "stems.StemTokenizer",
    "text": "text.old_text",
    "constructions": "text.old_constructions",
    "text index": "text.old_index",
    "study": "studies.plan",
    "cell": "studies.cell_settings",
    "screening": "studies.screening",
    "same first steps": "studies.same_first_steps",
    "start": "studies.start",
}


def _convert(kind: str, *stored: Any) -> Any:
    """The converters need torch, so each is imported only when an old file turns up."""
    module, function = _CONVERTERS[kind].split(".")
    return getattr(import_module(f"babylm.upgrade.{module}"), function)(*stored)


for kind in _CONVERTERS:
    UPGRADES[kind] = partial(_convert, kind)
MASKING_RULES[masking.RULE] = masking.mask_fixed_share
