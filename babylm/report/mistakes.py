"""The pairs that a model gets most wrong, word by word. A student's next question starts here."""

from collections import defaultdict
from contextlib import redirect_stderr
from html import escape
from io import StringIO

from babylm.evaluation.marks import as_heard
from babylm.evaluation.pairs import final_marks_of
from babylm.evaluation.texts import score_texts
from babylm.messages import UserError
from babylm.report.baselines import request_of
from babylm.report.groups import Group
from babylm.report.inside import details
from babylm.runs.results import Row, read_csv

_EACH, _PARADIGMS = 3, 100  # pairs per paradigm, and paradigms
_DARKEST = 15  # nats


def worst_pairs(group: Group, rows: list[Row]) -> str:
    """Of the group's first run, at the last stage that it was tested at."""
    own = [row for row in rows if row["run"] == rows[0]["run"]]
    last, request = max(own, key=lambda row: row["stage"] or 0), request_of(own)
    wrong: dict[str, list[Row]] = defaultdict(list)
    try:
        for item in read_csv(details(last, ".csv")):
            wrong[item["paradigm"]] += (
                [item] if item["correct"] and not float(item["correct"]) else []
            )
        for items in wrong.values():
            items.sort(
                key=lambda item: float(item["surprisal_bad"]) - float(item["surprisal_good"])
            )
        trained = request.load(last["stage"])
        with redirect_stderr(StringIO()):
            marks = None if request.settings.get("as_typed") else final_marks_of(trained, request)
            pairs = [
                (i["sentence_good"], i["sentence_bad"])
                for items in list(wrong.values())[:_PARADIGMS]
                for i in items[:_EACH]
            ]
            texts = [as_heard(*two, marks) for pair in pairs for two in (pair, pair[::-1])]
            scored = iter(score_texts(trained, texts, last["scoring"]))
    except (UserError, KeyError, ValueError):  # a checkpoint or a per-item file is gone or edited
        return ""
    parts = []
    for name, items in list(wrong.items())[:_PARADIGMS]:
        lines = [
            _shaded(next(scored), "good") + _shaded(next(scored), "bad") for _ in items[:_EACH]
        ]
        body = (
            "".join(f'<div class="pair">{line}</div>' for line in lines) or "<p>None is wrong.</p>"
        )
        parts.append(
            f"<details><summary>{escape(name)}: {len(items):,} wrong</summary>{body}</details>"
        )
    title = escape(f"{group.label}, run {last['run'].path.name}, stage {last['stage']}")
    note = (
        f"A darker word is more surprising, up to {_DARKEST} nats. The total follows each sentence."
    )
    return f'<p class="note">{title}. {note}</p>{"".join(parts)}' if parts else ""


def _shaded(row: Row, kind: str) -> str:
    words = " ".join(
        f'<span title="{word["surprisal"]:.1f} nats" style="background:rgba(230,159,0,'
        f'{min(1, word["surprisal"] / _DARKEST):.2f})">{escape(word["word"])}</span>'
        for word in row["words"]
    )
    return f"<div><b>{kind}</b> {words} <i>{row['surprisal'] or 0:.1f}</i></div>"
