"""Reading items that have several conditions: tables, SyntaxGym's suites and Yedetore's sets."""

import json
import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any
from unicodedata import normalize

from babylm.data import records
from babylm.data.records import by_name, files_in, show_first, text_column, without_a_star
from babylm.files import File, find_files
from babylm.messages import UserError
from babylm.tables import cell_as_typed

COLUMNS = ["item", "condition", "sentence"]
_REGION_COLUMNS = ("region_number", "region_name", "region_id", "region")
# Which auxiliary is put in front, and which is deleted, in the order of Yedetore et al.'s lines.
QUESTION_FORMS = [
    *("first_first", "first_main", "first_none"),
    *("main_first", "main_main", "main_none"),
]


@dataclass
class Item:
    name: str
    regions: dict[str, list[str]] = field(default_factory=dict)  # by condition; region 1 is first
    predictions: tuple[str, ...] = ()
    columns: dict[str, records.Record] = field(default_factory=dict)  # the user's, by condition
    unit: float = 1.0  # how many nats a number in its predictions stands for


Design = dict[str, list[Item]]  # by subset


def read_design(path: Path) -> Design:
    """Each file is a subset."""
    if is_yedetores(path):
        return {"questions": _question_sets(find_files(path)[0])}
    design = {}
    for name, file in by_name(files_in(path, (".json", ".txt", *records.SUFFIXES))).items():
        design[name] = _syntaxgym(file) if file.suffix == ".json" else _table(file)
    first = next(iter(design.values()))[0]
    texts = {name: " | ".join(regions) for name, regions in first.regions.items()}
    shown = ", ".join(f"{name}: {text!r}" for name, text in texts.items())
    show_first(path, shown, list(texts.values()))
    return design


def _table(file: File) -> list[Item]:
    column = "sentence" if records.has_columns(file, ["sentence"]) else text_column(file)
    has_regions = any(records.has_columns(file, [name]) for name in _REGION_COLUMNS)
    if has_regions and not (column and records.has_columns(file, [*COLUMNS[:2], column])):
        raise UserError(
            f"{file.name} has a row for each region. Give each condition one row, with the "
            "columns item, condition and sentence, and join its regions with | between, as in "
            "`the dogs | are | big`. SyntaxGym's own .json files are read as they are."
        )
    column = column or "sentence"
    rows = [row for _, row in records.read_records(file, [*COLUMNS[:2], column])]
    return items_of_rows(({"sentence": row.pop(column)} | row for row in rows), file.name)


def is_yedetores(path: Path) -> bool:
    return "yedetore-questions" in path.parts[-2:]


def items_of_rows(rows: Iterable[Mapping[str, Any]], source: str) -> list[Item]:
    items: dict[str, Item] = {}
    for number, row in enumerate(rows, 1):
        name, condition, sentence = (cell_as_typed(records.cell_of(row, c)) for c in COLUMNS)
        name, condition = normalize("NFC", name), normalize("NFC", condition)
        if not (name and condition and sentence.strip("| ")):
            raise UserError(f"{source}, row {number} needs an item, a condition and a sentence.")
        item = items.setdefault(name, Item(name))
        if condition in item.regions:
            raise UserError(
                f"{source}: item {name} has the condition {condition} twice. Give it one row. If "
                "the rows are its regions, join them with | between, as in `the dogs | are | big`."
            )
        item.regions[condition] = [region.strip() for region in without_a_star(sentence).split("|")]
        own = {
            key: row[key] for key in row if records.column_name(key) not in (*COLUMNS, "predict")
        }
        item.columns[condition] = {
            k: cell_as_typed(v) if isinstance(v, str) else v for k, v in own.items()
        }
        named = next((key for key in row if records.column_name(key) == "predict"), "predict")
        if predict := cell_as_typed(records.cell_of(row, named)):
            if item.predictions not in ((), (predict,)):
                raise UserError(f"{source}: item {name} has two predictions. Join them by `and`.")
            item.predictions = (predict,)
    return _complete(list(items.values()), source)


def _complete(items: list[Item], source: str) -> list[Item]:
    if not items:
        raise UserError(f"{source} has no items. Fill it, or remove it.")
    conditions = dict.fromkeys(name for item in items for name in item.regions)
    for item in items:
        # An item with a prediction of its own needs only the conditions that it names.
        if not item.predictions and (missing := [c for c in conditions if c not in item.regions]):
            raise UserError(f"{source}: item {item.name} lacks the condition {missing[0]}. Add it.")
    return items


def _syntaxgym(file: File) -> list[Item]:
    try:
        suite = json.loads("\n".join(file.lines()))
        if (metric := suite.get("meta", {}).get("metric", "sum")) not in ("sum", ["sum"]):
            raise UserError(f"{file.name} has the metric {metric!r}. Only `sum` can be scored.")
        # An item passes only if all of its suite's predictions hold.
        joined = " & ".join(f"[{prediction['formula']}]" for prediction in suite["predictions"])
        predictions = (joined,) if joined else ()
        items = []
        for entry in suite["items"]:
            item = Item(
                str(entry["item_number"]), predictions=predictions, unit=math.log(2)
            )  # bits
            for condition in entry["conditions"]:
                texts = {
                    int(r["region_number"]): r["content"].strip() for r in condition["regions"]
                }
                regions = [texts.get(number, "") for number in range(1, max(texts) + 1)]
                item.regions[condition["condition_name"]] = regions
                item.columns[condition["condition_name"]] = {}
            items.append(item)
    except (ValueError, KeyError, TypeError, AttributeError) as error:
        raise UserError(
            f"{file.name} is not a SyntaxGym suite, with `predictions` and `items` ({error!r})."
        ) from None
    return _complete(items, file.name)


def _question_sets(file: File) -> list[Item]:
    lines = [line.strip() for line in file.lines() if line.strip()]
    rows = (
        {"item": 1 + at // 6, "condition": QUESTION_FORMS[at % 6], "sentence": line}
        for at, line in enumerate(lines)
    )
    return items_of_rows(rows, file.name)
