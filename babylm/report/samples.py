"""What a next-token model says, stage by stage."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from textwrap import shorten

import torch

from babylm.evaluation.generate import generate
from babylm.evaluation.request import Request
from babylm.messages import UserError
from babylm.report.chart import Chart, printable
from babylm.report.groups import Group
from babylm.report.tables import html_table


def sample_tables(groups: Sequence[Group]) -> Iterator[Chart]:
    for group in groups:
        if group.config.next_token.share and group.runs:
            run = group.runs[0]
            request = replace(
                Request.of_run(run, run.stages(), torch.device("cpu")), settings={"count": "5"}
            )
            with suppress(UserError):  # a damaged checkpoint
                rows = [
                    [
                        f"{group.places.get(row['stage'], 0):.3g}",
                        shorten(printable(row["text"]), 120),
                    ]
                    for result in generate(request)
                    for row in result.rows
                ]
                table = html_table(
                    [group.axis, "the first five samples, at temperature 1"], rows, wrap=True
                )
                yield Chart("samples", f"{group.label}, run {run.path.name}", "", [], html=table)
