"""The report: one self-contained HTML page, for one run, several runs or a study.

Each figure is also saved as files.
"""

import base64
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from html import escape
from pathlib import Path
from typing import Literal

from babylm.data import synthetic
from babylm.files import atomic_write, write_text
from babylm.report.chart import (
    Chart,
    render_with_points,
    result_tables,
    runs_table,
)
from babylm.report.children import acquisition_charts, child_speech_charts, morpheme_charts
from babylm.report.effects import ablation_charts, contrast_charts, patching_charts, probe_charts
from babylm.report.grammar import grammar_charts
from babylm.report.groups import (
    Group,
    group_runs,
)
from babylm.report.learning import learning_charts, plain_charts, sample_tables, step_charts
from babylm.report.method import method_paragraph
from babylm.report.papers import attention_charts, embedding_charts, glue_charts, word_order_charts
from babylm.report.recording import recording_charts
from babylm.runs.folder import Run
from babylm.tables import to_csv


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


Section = tuple[str, Iterable[Chart], Sequence[str]]  # a heading, its charts, its tables' tasks
HEAD = """<!doctype html>
<html lang="en"><head><meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>babylm report</title>"""
CREDIT = """Where a chart has published values, they are Shah's from his plotting script
(one run on AO-CHILDES), and BabyBERTa's from Huebner et al. 2021 (10 seeds on AO-CHILDES).
Your corpus may differ."""


def task_sections(groups: Sequence[Group], fit: bool = False, by_age: bool = True) -> list[Section]:
    """Without `by_age`, tests of grammar get their tables, but no curves over the stages."""
    curves = groups if by_age else []
    by_step = sorted({t for group in groups for t in group.results if t.endswith("-steps")})
    sections: list[Section] = [
        ("Zorro", grammar_charts("zorro", curves, fit), ["zorro"]),
        ("Minimal pairs", grammar_charts("pairs", curves, fit), ["pairs"]),
        ("BLiMP", grammar_charts("blimp", curves, fit), ["blimp"]),
        ("Contrasts", contrast_charts("contrasts", groups, curves), ["contrasts"]),
        ("Balanced", contrast_charts("balanced", groups, curves), ["balanced"]),
        ("Step by step", step_charts(by_step, groups), []),
        ("Probes", probe_charts(groups), ["probe"]),
        ("Ablation", ablation_charts(groups), ["ablate"]),
        ("Patching", patching_charts(groups), ["patch"]),
        ("Samples by age", sample_tables(groups), []),
        ("Word order", word_order_charts(groups), ["word-order", "function-words"]),
        ("GLUE", glue_charts(groups), ["glue"]),
        ("Attention", attention_charts(groups), ["attention"]),
        ("Embeddings", embedding_charts(groups), ["embeddings"]),
        ("Word learning", acquisition_charts(groups), ["acquisition"]),
        ("Morphemes", morpheme_charts(groups), ["morphemes"]),
        ("The child's speech", child_speech_charts(groups), ["child-speech"]),
        ("Your recording", recording_charts(groups), ["recording"]),
    ]
    drawn = {task for _, _, tasks in sections for task in tasks}
    others = sorted({task for group in groups for task in group.results} - {*drawn, *by_step})
    return [*sections, ("Other tasks", plain_charts(others, curves), others)]


def write_page(
    path: Path, title: str, top: list[str], sections: list[Section], groups: Sequence[Group]
) -> Path:
    folder, names = path.with_name(f"{path.stem}-figures"), Counter[str]()
    headed = []
    for heading, charts, tasks in sections:
        parts = []
        for chart in charts:
            names[chart.name] += 1
            name = chart.name if names[chart.name] == 1 else f"{chart.name}-{names[chart.name]}"
            parts.append(
                _figure(chart, folder / name)
                if chart.panels
                else f"<h3>{escape(chart.title)}</h3>{chart.html}"
            )
        headed.append((heading, parts + [t for task in tasks for t in result_tables(task, groups)]))
    methods = [
        f"<h3>{escape(g.label)}</h3><p>{escape(method_paragraph(g))}</p>" for g in groups if g.runs
    ]
    headed = [(heading, parts) for heading, parts in [*headed, ("Method", methods)] if parts]

    style = Path(__file__).with_name("page.css").read_text(encoding="utf-8")
    page = [HEAD, f"<style>{style}</style></head><body><h1>{escape(title)}</h1>"]
    if any(group.config.data.corpus == synthetic.NAME for group in groups):
        page.append("<p><b>The built-in corpus is synthetic:</b> it says nothing of children.</p>")
    links = (f'<a href="#s{index}">{heading}</a>' for index, (heading, _) in enumerate(headed))
    page += [*top, f"<nav>{' '.join(links)}</nav>"]
    for index, (heading, parts) in enumerate(headed):
        page += [f'<h2 id="s{index}">{heading}</h2>', *parts]
    write_text(path, "\n".join([*page, f"<footer>{CREDIT}</footer></body></html>\n"]))
    return path


def _figure(chart: Chart, file: Path) -> str:
    """For a paper, one or two panels take a column's width, and more take a page's."""
    small = len(chart.panels) <= 2
    formats = ["svg", "png"] if small else ["svg", "png", "pdf"]
    wide, points = render_with_points(chart, narrow=False, formats=formats)
    narrow, _ = render_with_points(chart, narrow=True, formats=["svg", "pdf"] if small else ["svg"])
    contents = wide | narrow if small else dict(wide)
    contents["csv"] = to_csv(chart.points or points).encode()
    for kind, content in contents.items():
        with atomic_write(file.with_name(f"{file.name}.{kind}")) as stream:
            stream.write(content)
    title, where = escape(chart.title), escape(f"{file.parent.name}/{file.name}")
    kind = "one" if len(chart.panels) == 1 else "many"
    return (
        f'<figure><h3>{title}</h3><picture><source media="(max-width: 640px)" '
        f'srcset="{_address(narrow["svg"])}"><img class="{kind}" src="{_address(wide["svg"])}" '
        f'alt="{title}"></picture><figcaption>{escape(chart.caption)} Files: {where}.pdf, .svg, '
        ".png and .csv</figcaption></figure>"
    )


def _address(svg: bytes) -> str:
    return "data:image/svg+xml;base64," + base64.b64encode(svg).decode()
