"""`--set by=a,b`: a score for each value of each column, and for each combination of values."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any

from babylm.data.records import column_name
from babylm.messages import UserError, suggest


def groups_by(by: str | None, columns: Sequence[Mapping[str, Any]]) -> dict[str, list[int]]:
    """The items in each subset. `columns` has each item's own columns."""
    there = {column_name(key): key for own in columns for key in own}
    whole_name = by and column_name(by) in there  # A column may have a comma in its name.
    names = [by] if by and whole_name else [n.strip() for n in (by or "").split(",") if n.strip()]
    for name in names:
        if column_name(name) not in there:
            hint = suggest(name, there.values())
            raise UserError(f"The items have no column {name!r} to go by. {hint}")
    choices = [[name] for name in names]
    if len(names) > 1:
        choices.append(names)
    groups = defaultdict(list)
    for chosen in choices:
        for number, own in enumerate(columns):
            values = (own.get(there[column_name(name)]) for name in chosen)
            texts = ("" if value is None else str(value).strip() for value in values)
            groups[", ".join(f"{n}:{t}" for n, t in zip(chosen, texts, strict=True))].append(number)
    return groups
