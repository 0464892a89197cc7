"""The report's tables. Every cell is escaped here."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from html import escape
from typing import Any

from babylm.report.groups import Group, results_by_method
from babylm.runs.results import Row, format_value


def html_table(header: Sequence[Any], rows: Iterable[Sequence[Any]], wrap: bool = False) -> str:
    def line(tag: str, cells: Sequence[Any]) -> str:
        return "<tr>" + "".join(f"<{tag}>{escape(str(c))}</{tag}>" for c in cells) + "</tr>"

    body = "".join(line("td", row) for row in rows)
    kind = "wrap" if wrap else "scroll"
    return f'<div class="{kind}"><table>{line("th", header)}{body}</table></div>'


def runs_table(groups: Sequence[Group]) -> str:
    rows = []
    for group in groups:
        for run in group.runs:
            steps = max((row["step"] for row in run.metrics()), default=0)
            launches = run.meta().get("launches") or [{}]
            config, stage = run.config(), max(run.stages(), default="none")
            corpus = config.data.corpus.replace("\\", "/").rpartition("/")[2]
            about = [config.seed, stage, f"{steps:,}", launches[-1].get("hardware", "")]
            rows.append([run.path.resolve().name, group.label, corpus, *about])
    return html_table(["run", "group", "corpus", "seed", "stage", "steps", "hardware"], rows)


def result_tables(task: str, groups: Sequence[Group]) -> Iterator[str]:
    """One for each group and method, folded away: the mean over seeds, with their range."""
    for method, found in results_by_method(groups, task, baselines=True).items():
        for group, rows in found:
            stages = sorted({row["stage"] or 0 for row in rows})
            lines: dict[tuple[str, str], list[Row]] = defaultdict(list)
            for row in sorted(rows, key=lambda row: row["subset"] != "all"):
                lines[row["subset"], row["metric"]].append(row)
            body = [
                [*key, f"{line[-1]['n']:,}", *(_cell(line, stage) for stage in stages)]
                for key, line in lines.items()
            ]
            header = ["subset", "metric", "n", *(f"stage {stage}" for stage in stages)]
            title = escape(f"Table of {task}: {group.label}" + (f" ({method})" if method else ""))
            title += ", unverified" * any(not row.get("weights") for row in rows)
            yield f"<details><summary>{title}</summary>{html_table(header, body)}</details>"


def _cell(rows: Sequence[Row], stage: int) -> str:
    values = [r["value"] for r in rows if (r["stage"] or 0) == stage and r["value"] is not None]
    if not values:
        return "-"
    numbers = sum(values) / len(values), min(values), max(values)
    mean, low, high = (format_value(rows[0]["metric"], number) for number in numbers)
    return mean if low == high else f"{mean} ({low} to {high})"
