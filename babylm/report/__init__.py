"""Rows -> figures -> one HTML page. This package, and no other, needs matplotlib."""

from babylm.messages import import_extra

import_extra("matplotlib", "plots")
