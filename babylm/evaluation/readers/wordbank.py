"""When children learn words, from Wordbank (Frank et al. 2017)."""

import re
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from babylm.data import records
from babylm.data.normal_form import normal_form
from babylm.files import find_files
from babylm.messages import UserError


def first_crossing(x: Sequence[float], y: Sequence[float], level: float) -> float | None:
    """Where y first rises to the level, with straight lines between points; or None."""
    for index, value in enumerate(y):
        if value >= level:
            if index == 0:
                return x[0]
            share = (level - y[index - 1]) / (value - y[index - 1])
            return x[index - 1] + share * (x[index] - x[index - 1])
    return None


def read_wordbank(path: Path) -> tuple[dict[str, float], Counter[str]]:
    """The month at which half of children say each word, and the entries left out, by reason.

    A word that half of them say at the survey's first month gets that month.
    """
    files = [file for file in find_files(path) if file.suffix in records.SUFFIXES]
    if len(files) != 1:
        raise UserError(f"{path} must be one table, with `definition` and a column per month.")
    entries = []
    for line, row in records.read_records(files[0], ["definition"]):
        where = f"{files[0].name}, line {line}: a share"
        months = [column for column in row if re.fullmatch(r"\d+(\.\d+)?", column)]
        found = {float(month): records.parse_number(str(row[month]), where) for month in months}
        shares = {month: share for month, share in sorted(found.items()) if share is not None}
        if not shares or max(shares.values()) > 1:
            raise UserError(f"{where} from 0 to 1 is needed under each month, such as `16`.")
        word = normal_form(re.sub(r"\(.*\)|\*", "", row["definition"]))  # chicken (food), daddy*
        entries.append((word, first_crossing(list(shares), list(shares.values()), 0.5)))

    senses = Counter(word for word, _ in entries)
    ages: dict[str, float] = {}
    left_out: Counter[str] = Counter()
    for word, age in entries:
        if senses[word] > 1:
            left_out["several_senses"] += 1  # a token cannot tell them apart
        elif age is None:
            left_out["not_said_by_half"] += 1
        else:
            ages[word] = age
    return ages, left_out
