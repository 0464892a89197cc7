"""One self-contained HTML page for one run or many. Each figure is also saved as a file."""

import base64
from collections import Counter
from collections.abc import Iterable, Sequence
from html import escape
from pathlib import Path

from babylm.data import synthetic
from babylm.files import atomic_write, write_text
from babylm.report.acquisition import acquisition_charts
from babylm.report.chart import Chart, render
from babylm.report.glue import glue_charts
from babylm.report.grammar import grammar_charts
from babylm.report.groups import Group, group_runs
from babylm.report.inside import attention_charts, embedding_charts
from babylm.report.learning import learning_charts
from babylm.report.tables import result_tables, runs_table
from babylm.report.word_order import word_order_charts
from babylm.runs.folder import Run

Section = tuple[str, Iterable[Chart], Sequence[str]]  # a heading, its charts, its tables' tasks
HEAD = """<!doctype html>
<html lang="en"><head><meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>babylm report</title>"""
CREDIT = """Published values: Shah's from his plotting script (one run on AO-CHILDES), and
BabyBERTa's from Huebner et al. 2021 (10 seeds on AO-CHILDES). Your corpus may differ."""


def write_report(runs: Sequence[Run], path: Path, options=None) -> Path:
    groups, folder = group_runs(runs), path.with_name(f"{path.stem}-figures")
    names: Counter[str] = Counter()
    links, body = [], []
    for index, (heading, charts, tasks) in enumerate(_sections(groups)):
        parts = []
        for chart in charts:
            names[chart.name] += 1
            name = chart.name + (f"-{names[chart.name]}" if names[chart.name] > 1 else "")
            parts.append(_figure(chart, folder / f"{name}.png"))
        parts += [table for task in tasks for table in result_tables(task, groups)]
        if parts:
            links.append(f'<a href="#s{index}">{heading}</a>')
            body += [f'<h2 id="s{index}">{heading}</h2>', *parts]

    style = Path(__file__).with_name("page.css").read_text(encoding="utf-8")
    top = [HEAD, f"<style>{style}</style></head><body><h1>Grammar by age</h1>"]
    top.append("<p>Stage <i>n</i> is the model after the <i>n</i>-th year of a child's speech "
               "input, unless its data.order says otherwise.</p>")  # fmt: skip
    if any(group.config.data.corpus == synthetic.NAME for group in groups):
        top.append("<p><b>The built-in corpus is synthetic:</b> it says nothing of children.</p>")
    top += [runs_table(groups), f"<nav>{' '.join(links)}</nav>"]
    write_text(path, "\n".join([*top, *body, f"<footer>{CREDIT}</footer></body></html>\n"]))
    return path


def _sections(groups: Sequence[Group]) -> list[Section]:
    sections: list[Section] = [
        ("Zorro", grammar_charts("zorro", groups), ["zorro"]),
        ("Minimal pairs", grammar_charts("pairs", groups), ["pairs"]),
        ("Word order", word_order_charts(groups), ["word-order", "function-words"]),
        ("BLiMP", grammar_charts("blimp", groups), ["blimp"]),
        ("GLUE", glue_charts(groups), ["glue"]),
        ("Attention", attention_charts(groups), ["attention"]),
        ("Embeddings", embedding_charts(groups), ["embeddings"]),
        ("Word learning", acquisition_charts(groups), ["acquisition"]),
        ("Training", learning_charts(groups), []),
    ]
    drawn = {task for _, _, tasks in sections for task in tasks}
    others = sorted({task for group in groups for task in group.results} - drawn)
    return [*sections, ("Other tasks", [], others)]


def _figure(chart: Chart, file: Path) -> str:
    wide, png = render(chart, narrow=False, formats=["svg", "png"])
    [narrow] = render(chart, narrow=True, formats=["svg"])
    with atomic_write(file) as stream:
        stream.write(png)
    title, where = escape(chart.title), escape(f"{file.parent.name}/{file.name}")
    return (
        f'<figure><h3>{title}</h3><picture><source media="(max-width: 640px)" '
        f'srcset="{_address(narrow)}"><img src="{_address(wide)}" alt="{title}"></picture>'
        f"<figcaption>{escape(chart.caption)} File: {where}</figcaption></figure>"
    )


def _address(svg: bytes) -> str:
    return "data:image/svg+xml;base64," + base64.b64encode(svg).decode()
