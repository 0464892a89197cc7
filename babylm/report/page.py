"""The report of one run, or of several side by side."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from babylm.report.document import task_sections, write_page
from babylm.report.groups import group_runs
from babylm.report.learning import learning_charts
from babylm.report.tables import runs_table
from babylm.runs.folder import Run


@dataclass(frozen=True)
class Options:
    x: Literal["auto", "age", "words"] = "auto"  # auto: age, if every run's stages are ages
    fit: bool = False  # add a cubic of best fit, as in Shah's Figure 3


def write_report(runs: Sequence[Run], path: Path, options: Options | None = None) -> Path:
    options = options or Options()
    groups = group_runs(runs, options.x)
    top = [
        (
            "<p>A stage is drawn where it ends: at the child's age then, or at the words "
            "heard so far.</p>"
        )
    ]
    if not any(group.results for group in groups):
        top.append(
            "<p>Nothing has been evaluated yet. Try <code>python evaluate.py zorro</code>.</p>"
        )
    sections = [*task_sections(groups, options.fit), ("Training", learning_charts(groups), [])]
    return write_page(path, "Grammar by age", [*top, runs_table(groups)], sections, groups)
