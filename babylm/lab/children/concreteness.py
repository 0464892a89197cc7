"""How concrete words are, in the layout of Brysbaert et al. (2014): `Word` and `Conc.M`."""

from pathlib import Path

from babylm.data import records
from babylm.data.normal_form import normal_form
from babylm.files import find_files
from babylm.messages import UserError


def read_concreteness(path: Path) -> dict[str, float]:
    files = [file for file in find_files(path) if file.suffix in (".txt", *records.SUFFIXES)]
    if len(files) != 1:
        raise UserError(f"{path} must be one table, with the columns Word and Conc.M.")
    ratings = {}
    for line, row in records.read_records(files[0], ["word", "conc.m"]):
        rating = records.parse_number(row["conc.m"], f"{files[0].name}, line {line}: Conc.M")
        if rating is not None:
            ratings[normal_form(row["word"])] = rating
    return ratings
