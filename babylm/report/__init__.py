"""Rows -> figures -> one HTML page. It draws what is in results/, and loads no model.

This package, and no other, needs matplotlib.
"""

from babylm.messages import import_extra

import_extra("matplotlib", "plots")
