import base64
import re
import shutil
import sys
from collections import defaultdict
from itertools import pairwise
from pathlib import Path
from xml.etree import ElementTree

import pytest
from helpers import SAMPLES, tiny_config, tiny_flags, write

import babylm as package
from babylm.runs.results import read_rows
from babylm.tables import read_csv

pytest.importorskip("matplotlib")

import matplotlib
from matplotlib.figure import Figure

from babylm.report.chart import STYLE, draw_by_stage, stage_axis
from babylm.report.grammar import draw_baselines, grammar_charts
from babylm.report.groups import Group, group_runs, labels, mean_and_interval
from babylm.report.method import method_paragraph
from babylm.runs.folder import Run

MARKUP = "<img src=x>&$_1"


def test_one_self_contained_page_has_every_task_and_keeps_text_as_text(babylm, run, tmp_path):
    words = write(tmp_path / "w.csv", "definition,16,30\nthis,0.4,1\nthese,0.3,1\ni,0.2,1\n")
    groups = write(tmp_path / "g.csv", f"word,group\ni,{MARKUP}\nwe,{MARKUP}\nthis,猫\x01\n")
    for task in [
        ["zorro", "--data", SAMPLES / "pairs.txt"],
        ["word-order", "--set", "lengths=5"],
        ["glue", "--data", SAMPLES / "glue", "--set", "tasks=sst2"],
        ["attention", "--set", f"text={MARKUP}"],
        ["embeddings", "--data", groups],
        ["acquisition", "--data", words, "--set", "min_uses=1"],
    ]:
        babylm("evaluate", *task, "--stage", 3)
    babylm("evaluate", "report", report=True)
    page = (run / "report.html").read_text(encoding="utf-8")
    assert "<img src=x" not in page and "&lt;img src=x&gt;" in page
    assert set(re.findall(r'(?:src|srcset|href)="(#|\w*)', page)) == {"#", "data"}
    images = [base64.b64decode(data) for data in re.findall(r'base64,([^"]+)', page)]
    assert MARKUP in "".join(text for svg in images for text in ElementTree.XML(svg).itertext())
    files = sorted(path.stem for path in (run / "report-figures").glob("*.png"))
    tasks = ["acquisition", "attention", "embeddings", "glue", "loss", "perplexity", "silhouette"]
    assert files == [*tasks, "word-order", "zorro-holistic"]
    assert len(images) == 2 * len(files)
    for name in files:
        figure = run / "report-figures" / name
        assert b"/FontFile2" in figure.with_suffix(".pdf").read_bytes()  # text, and not outlines
        width = ElementTree.parse(figure.with_suffix(".svg")).getroot().get("width")
        assert round(float(width.removesuffix("pt")) / 72, 1) in (3.3, 6.9)
        assert read_csv(figure.with_suffix(".csv"))
    for said in ("Method", "babylm 0.4.0", "for 30 steps of 16", "holistic scoring", "most wrong"):
        assert said in page


def points(path):
    found = defaultdict(list)
    for row in read_csv(path):
        found[row["series"]].append((row["x"] and float(row["x"]), float(row["y"])))
    return found


def test_a_grammar_chart_has_the_measured_points_at_real_ages_beside_baselines(
    babylm, corpus, tmp_path
):
    babylm(
        "train",
        *tiny_flags(corpus, {"data.age_edges": "1,1.1,3", "next_token.share": 1}),
        "--run-dir",
        "r",
    )
    command, expected = (
        ["evaluate", "pairs", "--run-dir", "r", "--data", SAMPLES / "pairs.txt", "--json"],
        {},
    )
    for name, flags in (("age-ordered", []), ("trigram", ["--baseline", "trigram"])):
        rows = [
            r
            for r in babylm(*command, *flags).json()
            if (r["subset"], r["metric"]) == ("all", "accuracy")
        ]
        expected[name] = [
            (age, 100 * row["value"]) for age, row in zip((0, 1.1, 3), rows, strict=True)
        ]
    babylm("evaluate", "report", "--run-dir", "r", report=True)
    drawn = points(tmp_path / "r/report-figures/pairs-causal.csv")
    assert (
        drawn.pop("chance") == [("", 50)] and len(drawn.pop("unigram")) == 3 and drawn == expected
    )
    assert "Samples by age" in (tmp_path / "r/report.html").read_text(encoding="utf-8")


def test_methods_stay_apart_and_none_is_dropped(babylm, run):
    other = shutil.copytree(run, run.with_name("other"))
    for folder, flags in (
        (run, ["--limit", 1]),
        (other, ["--limit", 2]),
        (run, ["--limit", 1, "--scoring=holistic"]),
    ):
        babylm("evaluate", "pairs", "--run-dir", folder, "--stage", 1, *flags)
    charts = grammar_charts("pairs", group_runs([Run(run), Run(other)]))
    methods = [chart.caption.partition(".")[0] for chart in charts if "overall" in chart.title]
    assert [method.partition("limit ")[2] for method in methods] == [
        "1, scoring pll",
        "1, scoring holistic",
        "2, scoring pll",
    ]


def test_controls_are_drawn_by_words_heard(babylm, corpus, tmp_path):
    babylm("train", *tiny_flags(corpus), "--order", "reversed", "--run-dir", "r", "--stage", 0)
    [group] = group_runs([Run(tmp_path / "r")])
    texts = [line.split(",")[2] for line in corpus.read_text().splitlines()[1:]]
    assert group.axis == "words heard (millions)"
    assert 1e6 * group.places[3] == pytest.approx(
        0.8 * sum(len(t.split()) - 1 for t in texts), rel=0.02
    )


def test_seeds_share_a_group_and_other_settings_do_not(run):
    changes = [{}, {"seed": 1}, {"data.order": "shuffled"}, {"recipe": "demo"}]
    assert labels(list(map(tiny_config, changes))) == [
        *["age-ordered, data.order=age"] * 2,
        "age-ordered, data.order=shuffled",
        "demo",
    ]
    [group] = group_runs([Run(run), Run(shutil.copytree(run, run.with_name("copy")))])
    assert len(group.runs) == 2
    write(run / "meta.json", '{"data_digest": "another corpus of the same name"}')
    assert len(group_runs(group.runs)) == 2


def test_intervals():
    rows = [{"metric": "accuracy", "value": value, "n": 100} for value in (0.5, 0.6, 1.0)]
    assert mean_and_interval(rows) == pytest.approx((0.7, 0.5, 1.0))
    assert mean_and_interval(rows[:1]) == pytest.approx((0.5, 0.404, 0.596), abs=1e-3)


def test_the_curve_through_a_cubic_is_that_cubic():
    found = {x: [{"metric": "silhouette", "value": x**3 - 4 * x}] for x in range(7)}
    axes = Figure().add_subplot()
    draw_by_stage(axes, Group(0, "a", tiny_config()), found, scale=1, cubic=True)
    x, y = axes.lines[-1].get_data()
    assert y == pytest.approx(x**3 - 4 * x, abs=1e-9)


@pytest.mark.parametrize(("edges", "line"), [("0,6", "None"), ("0,3,6", "-")])
def test_a_run_of_one_stage_has_no_line_that_looks_like_a_learning_curve(edges, line):
    found = {stage: [{"metric": "accuracy", "value": 0.5}] for stage in (0, 1)}
    config = tiny_config({"data.age_edges": edges})
    axes = Figure().add_subplot()
    draw_by_stage(axes, group := Group(0, "a", config), found)
    assert axes.lines[0].get_linestyle() == line and len(axes.lines[0].get_xdata()) == 2
    row = {"baseline": "trigram", "subset": "all", "metric": "accuracy", "value": 0.5}
    draw_baselines(axes, [("trigram", group, [row | {"stage": stage} for stage in (0, 1)])], "all")
    assert (axes.lines[-1].get_linestyle() == "None") == (line == "None")


@pytest.mark.parametrize("last", [0.0035, 0.019, 0.06, 0.3, 0.55, 1.4, 4.1, 6, 50])
def test_the_ticks_of_a_small_panel_do_not_overprint(last):
    with matplotlib.rc_context(STYLE):
        figure = Figure(figsize=(6.9, 1.6), layout="constrained")
        for axes in figure.subplots(1, 4):
            axes.plot([0, last], [0, 100])
            stage_axis(axes, "accuracy (%)")
        figure.draw_without_rendering()
        boxes = [label.get_window_extent() for label in axes.get_xticklabels()]
    assert len(boxes) >= 2 and all(left.x1 < right.x0 for left, right in pairwise(boxes))


def test_without_matplotlib_the_rest_works(babylm, run, monkeypatch):
    for name in [name for name in sys.modules if name.startswith("babylm.report")]:
        monkeypatch.delitem(sys.modules, name)
    monkeypatch.setitem(sys.modules, "matplotlib", None)
    assert 'pip install -e ".[plots]"' in babylm("train", "--resume", report=True).err
    assert "needs matplotlib" in babylm("evaluate", "report", status=2, report=True).err


@pytest.mark.parametrize(
    ("order", "said"), [("age", "children of 0 to 1 years"), ("reversed", "up to stage 1 of 3")]
)
def test_the_method_claims_only_what_was_heard(babylm, corpus, tmp_path, order, said):
    flags = tiny_flags(corpus, {"data.age_edges": "0,1,2,3"})
    babylm("train", *flags, "--order", order, "--run-dir", "r", "--stage", 1)
    assert said in method_paragraph(*group_runs([Run(tmp_path / "r")]))


pytestmark = pytest.mark.slow


def test_shahs_points_stay_beside_a_run_without_ages(babylm, corpus, tmp_path):
    write(tmp_path / "data-home/zorro/a.txt", (SAMPLES / "pairs.txt").read_bytes())
    for name, changes in (("ages", {}), ("none", {"data.age_edges": "0,6"})):
        babylm("train", *tiny_flags(corpus, changes), "--run-dir", name)
        babylm("evaluate", "zorro", "--run-dir", name)
    groups = group_runs([Run(tmp_path / "ages"), Run(tmp_path / "none")], "auto")
    for row in (row for group in groups for row in group.results["zorro"]):
        row["n"] = row["value"] if row["metric"] == "paradigms" else row["n"]  # as if it were whole
    axes = Figure().subplots()
    next(grammar_charts("zorro", groups)).panels[0][1](axes)
    [shah] = (line for line in axes.lines if line.get_label() == "Shah (published)")
    assert list(shah.get_xdata()) == [groups[0].places[age] for age in range(6)]


class Lengths:
    """It prefers the shorter sentence."""

    def surprisal(self, texts):
        return [len(text) for text in texts]


def test_another_learners_rows_are_saved_and_drawn_as_a_level_line(babylm, run, capsys):
    name = "org/<b>GPT-1.5"
    rows = package.evaluate(Lengths(), "balanced", limit=4, save_in=run, name=name)
    assert "once" in capsys.readouterr().err  # The run has yet to take that test.
    data = write(Path("p.csv"), "sentence_good,sentence_bad\na dog .,a dogs .\nwe see .,i sees .\n")
    own = babylm("evaluate", "pairs", "--data", data, "--json").json()
    for _ in range(2):
        rows = package.evaluate(Lengths(), "pairs", data, save_in=run, name=name)
    saved = read_rows(run / "results", "pairs")
    assert len(saved) == len(rows) + len(own) and all(row in saved for row in rows + own)
    package.evaluate(Lengths(), "pairs", data, limit=1, save_in=run, name="on other items")
    babylm("evaluate", "balanced", "--limit=4", "--stage=1")
    babylm("evaluate", "report", report=True)
    for figure, value in (("pairs-pll", 75), ("balanced-pll", 50)):
        points = read_csv(run / f"report-figures/{figure}.csv")
        assert [(p["x"], float(p["y"])) for p in points if p["series"] == name] == [("", value)]
        assert "on other items" not in {p["series"] for p in points}
    assert "<b>GPT" not in (run / "report.html").read_text("utf-8")
    for wrong in ({"name": "x"}, {"save_in": run}, {"save_in": run, "name": "trigram"}):
        with pytest.raises(package.UserError):
            package.evaluate(Lengths(), "pairs", **wrong)


def test_saving_one_of_our_models_does_not_change_its_scores(babylm, corpus, run):
    babylm("train", *tiny_flags(corpus, {"data.transform": "reverse"}), "--run-dir=r", "--stage=1")
    plain = package.evaluate(package.load("r"), "pairs", limit=5)
    saved = package.evaluate(package.load("r"), "pairs", limit=5, save_in=run, name="reversed")
    assert [row["value"] for row in saved] == [row["value"] for row in plain]
    assert read_rows(run / "results", "pairs") == saved and saved[0]["scoring"] == "pll"
