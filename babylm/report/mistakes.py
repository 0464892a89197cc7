"""The pairs that a model gets most wrong, word by word. A student's next question starts here."""

from collections import defaultdict
from html import escape

from babylm.report.groups import Group
from babylm.report.inside import details
from babylm.runs.results import EXAMPLES_FOLDER, Row, read_csv

_EACH, _PARADIGMS = 3, 100  # pairs per paradigm, and paradigms
_DARKEST = 15  # nats


def worst_pairs(group: Group, rows: list[Row]) -> str:
    """Of the group's first run, at the last stage that it was tested at."""
    own = [row for row in rows if row["run"] == rows[0]["run"]]
    last = max(own, key=lambda row: row["stage"] or 0)
    path = details(last, ".csv")
    words = defaultdict(list)
    for word in read_csv(last["run"].results / EXAMPLES_FOLDER / path.parent.name / path.name):
        words[word["sentence"]].append(word)

    wrong: dict[str, list[Row]] = {}
    parts = []
    try:
        for item in read_csv(path):
            is_wrong = item["correct"] and not float(item["correct"])
            wrong.setdefault(item["paradigm"], []).extend([item] if is_wrong else [])
        for name, items in list(wrong.items())[:_PARADIGMS]:
            items.sort(
                key=lambda item: float(item["surprisal_bad"]) - float(item["surprisal_good"])
            )
            pairs = [_shaded(i, "good", words) + _shaded(i, "bad", words) for i in items[:_EACH]]
            body = "".join(f'<div class="pair">{pair}</div>' for pair in pairs)
            summary = f"<summary>{escape(name)}: {len(items):,} wrong</summary>"
            parts.append(f"<details>{summary}{body or '<p>None is wrong.</p>'}</details>")
    except (KeyError, ValueError):  # The file of items has been edited.
        return ""
    title = escape(f"{group.label}, run {last['run'].path.name}, stage {last['stage']}")
    note = (
        f"A darker word is more surprising, up to {_DARKEST} nats. The total follows each sentence."
    )
    return f'<p class="note">{title}. {note}</p>{"".join(parts)}' if parts else ""


def _shaded(item: Row, kind: str, words: dict[str, list[dict[str, str]]]) -> str:
    """A sentence whose words were not scored one by one is shown plain."""
    sentence = item[f"sentence_{kind}"]
    spans = [
        f'<span title="{float(word["surprisal"]):.1f} nats" style="background:rgba(230,159,0,'
        f'{min(1, float(word["surprisal"]) / _DARKEST):.2f})">{escape(word["word"])}</span>'
        for word in words[sentence]
    ]
    text = " ".join(spans) or escape(sentence)
    return f"<div><b>{kind}</b> {text} <i>{float(item[f'surprisal_{kind}']):.1f}</i></div>"
