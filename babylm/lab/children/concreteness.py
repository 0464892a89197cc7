"""How concrete words are, in the layout of Brysbaert et al. (2014): `Word` and `Conc.M`."""

from pathlib import Path

from babylm.data import records
from babylm.data.normal_form import normal_form
from babylm.data.own_files import one_file


def read_concreteness(path: Path) -> dict[str, float]:
    file = one_file(path, (".txt", *records.SUFFIXES))
    ratings = {}
    for line, row in records.read_records(file, ["word", "conc.m"]):
        rating = records.parse_number(row["conc.m"], f"{file.name}, line {line}: Conc.M")
        if rating is not None:
            ratings[normal_form(row["word"])] = rating
    return ratings
