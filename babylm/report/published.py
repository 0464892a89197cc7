"""Other people's results, in percent, to draw beside ours.

Shah's come from his plotting script (ynshah3/BabyBERTa@11f20e6, babyberta/visualize.py): one run,
holistic scoring, and no value for age 6. BabyBERTa's are means of 10 seeds on shuffled AO-CHILDES
(Huebner et al. 2021; phueb/UnMasked@9ce8d64, results/).
"""

from functools import cache
from pathlib import Path

from babylm.tables import read_csv

BLIMP = {"holistic": 60.0, "pll": 61.0}


@cache
def published_zorro() -> dict[str, dict[str, float]]:
    """For each paradigm and for `all`: `shah_age_0` to `shah_age_5`, and BabyBERTa's two scores."""
    return {
        row["paradigm"]: {name: float(value) for name, value in row.items() if name != "paradigm"}
        for row in read_csv(Path(__file__).with_name("published_zorro.csv"))
    }


def babyberta(task: str, subset: str, scoring: str) -> float | None:
    if task == "blimp" and subset == "all":
        return BLIMP.get(scoring)
    row = published_zorro().get(subset, {}) if task == "zorro" else {}
    return row.get(f"babyberta_{scoring}")


def shah(task: str, subset: str) -> list[float]:
    """By age, from 0."""
    row = published_zorro().get(subset, {}) if task == "zorro" else {}
    return [value for column, value in row.items() if column.startswith("shah")]
