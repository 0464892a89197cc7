"""A user's own recording, as one point among the corpus's transcripts."""

from collections.abc import Iterator, Sequence
from functools import partial
from html import escape

from matplotlib.axes import Axes

from babylm.report.chart import COLOURS, Chart, html_table
from babylm.report.groups import Group, caption_start, results_by_method
from babylm.report.papers import details
from babylm.tables import read_csv

MEASURES = {
    "mlu_words": "words an utterance",
    "vocabulary_mattr": "distinct share of 50 words",
    "question_share": "share of questions",
    "surprisal_per_word": "surprisal a word (nats)",
}
CAPTION = (
    "Each small point is one of the corpus's transcripts. Surprisal is given only for those of "
    "about this age that the model did not train on. This is no clinical measure."
)
Items = list[dict[str, str]]


def recording_charts(groups: Sequence[Group]) -> Iterator[Chart]:
    """Of the first run that measured each recording."""
    for method, found in results_by_method(groups, "recording").items():
        row = found[0][1][-1]
        if not (items := read_csv(details(row, ".csv"))):
            continue
        by_subset = {
            s: [item for item in items if item["subset"] == s] for s in ("child", "adults")
        }
        panels = [
            (subset, partial(_draw, own, measure))
            for measure in MEASURES
            for subset, own in by_subset.items()
        ]
        name, caption = row["data"].rpartition("/")[2], caption_start(method, found) + CAPTION
        yield Chart("recording", f"{name} beside the corpus", caption, panels, 2, 0.55)
        lists = "".join(_lists(subset, own) for subset, own in by_subset.items())
        yield Chart("recording-lists", f"What is unusual in {name}", "", [], html=lists)


def _draw(items: Items, measure: str, axes: Axes) -> None:
    styles = {
        "corpus": {"marker": ".", "markersize": 3, "color": "#8a8a8a", "markeredgewidth": 0},
        "recording": {"marker": "*", "markersize": 11, "color": COLOURS[1]},
    }
    for kind, style in styles.items():
        own = [item for item in items if item["kind"] == kind and item.get(measure)]
        x, y = ([float(item[name]) for item in own] for name in ("age_months", measure))
        axes.plot(x, y, linestyle="none", label=kind, **style)  # type: ignore[arg-type]
    axes.set(xlabel="child's age (months)", ylabel=MEASURES[measure])


def _lists(subset: str, items: Items) -> str:
    surprising = [
        [item["text"], f"{float(item['surprisal_per_word']):.1f}"]
        for item in items
        if item["kind"] == "surprising"
    ]
    words = [f"{item['text']} ({item['times']})" for item in items if item["kind"] == "unheard"]
    table = html_table([f"Most surprising, of the {subset}", "nats a word"], surprising, wrap=True)
    return f"{table}<p>Words that the model never heard: {escape(', '.join(words)) or 'none'}.</p>"
