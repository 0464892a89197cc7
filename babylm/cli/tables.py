"""Result rows, as the terminal shows them."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

from babylm.runs.results import Row, describe_method, format_value
from babylm.tables import table


def print_rows(task: str, name: str, rows: Sequence[Row]) -> None:
    if task == "score" and rows and "position" in rows[0] and "words" not in rows[0]:
        body = [
            [r["stage"], r["position"], format_value("", r["surprisal"]), r["word"]] for r in rows
        ]
        print(table(["stage", "position", "surprisal", "word"], body, left=4))
    elif task == "score":
        body = [
            [r["stage"], format_value("", r["surprisal"]), r["tokens"], r["text"]] for r in rows
        ]
        print(table(["stage", "surprisal", "tokens", "text"], body, left=4))
    elif task == "generate":
        print(table(["stage", "text"], [[r["stage"], r["text"]] for r in rows], left=2))
    elif task == "fill":
        body = [
            [r["stage"], r["text"], r["mask"], r["word"], f"{r['probability']:.1%}"] for r in rows
        ]
        print(table(["stage", "text", "mask", "word", "probability"], body, left=4))
    elif rows and "step" in rows[0]:
        overall = [r for r in rows if r["subset"] == "all" and r["metric"] == _main_metric(rows)]
        body = [[r["step"], r["words"], format_value(r["metric"], r["value"])] for r in overall]
        print(f"\n{task} on {name}\n" + table(["step", "words heard", _main_metric(rows)], body))
        ages = [r for r in rows if r["metric"] == "acquired_at"]
        if body := [[r["subset"], "never" if r["value"] is None else r["value"]] for r in ages]:
            print("\n" + table(["part", "acquired at step"], body, left=1))
    else:
        by_method = defaultdict(list)
        for row in rows:
            by_method[describe_method(row)].append(row)
        for method, found in by_method.items():
            print(
                f"\n{task} on {name}" + (f" ({method})" if method else "") + "\n" + _by_stage(found)
            )


def _main_metric(rows: Sequence[Row]) -> str:
    return str(next((row for row in rows if row["subset"] == "all"), rows[0])["metric"])


def _by_stage(rows: Sequence[Row]) -> str:
    """Result rows with a line per subset and metric, and a column per stage."""
    stages = list(dict.fromkeys(row["stage"] for row in rows))
    lines: dict[tuple[str, str], dict[Any, Any]] = {}
    for row in rows:
        line = lines.setdefault((row["subset"], row["metric"]), {})
        line |= {"n": row["n"], row["stage"]: format_value(row["metric"], row["value"])}
    header = ["subset", "metric", "n", *("value" if s is None else f"stage {s}" for s in stages)]
    body = [[*key, *map(line.get, ["n", *stages])] for key, line in lines.items()]
    return table(header, body, left=2)
