"""What earlier releases stored, in today's format. Nothing else in the package knows the old ones.

    format             releases                     file
    run folder 1       ebaf2a7, a54fb56, e873dd3    runs.py
    reading rules 1-3  one for each of those        text.py, with reading.py, chat_1.py and steps.py
    study folder 1, 2  a54fb56, e873dd3             studies.py

An old checkpoint is converted as it is read, and its file is left as it is. An old run gets its
text.npz when its text is first needed. An old study's rows get one more column.
"""

from functools import partial
from importlib import import_module
from typing import Any

from babylm.formats import UPGRADES

_CONVERTERS = {
    "settings": "runs.settings",
    "checkpoint": "runs.checkpoint",
    "export": "runs.export",
    "text": "text.old_text",
    "study": "studies.plan",
    "cell": "studies.cell_settings",
    "start": "studies.start",
}


def _convert(kind: str, *stored: Any) -> Any:
    """The converters are only imported when something old turns up."""
    module, function = _CONVERTERS[kind].split(".")
    return getattr(import_module(f"babylm.upgrade.{module}"), function)(*stored)


for kind in _CONVERTERS:
    UPGRADES[kind] = partial(_convert, kind)
