"""What a next-token model says, stage by stage."""

from collections.abc import Iterator, Sequence
from textwrap import shorten

from babylm.report.chart import Chart, printable
from babylm.report.groups import Group
from babylm.report.tables import html_table
from babylm.runs.results import EXAMPLES_FOLDER, read_csv


def sample_tables(groups: Sequence[Group]) -> Iterator[Chart]:
    for group in (group for group in groups if group.runs):
        run = group.runs[0]
        rows = [
            [f"{place:.3g}", shorten(printable(row["text"]), 120)]
            for stage, place in group.places.items()
            for row in read_csv(run.results / EXAMPLES_FOLDER / f"samples-stage-{stage}.csv")
        ]
        if rows:
            header = [group.axis, "the first five samples, at temperature 1"]
            table = html_table(header, rows, wrap=True)
            yield Chart("samples", f"{group.label}, run {run.path.name}", "", [], html=table)
