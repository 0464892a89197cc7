"""`model.show(text)`: the page's table of words by ages, for a notebook or a terminal."""

from dataclasses import dataclass
from html import escape

from babylm.lab.play.loaded_run import LoadedRun
from babylm.lab.play.panels import sentence
from babylm.runs.results import Row
from babylm.tables import table

DARKEST = 12  # nats. play.js has the same scale.
KEY = "Each number is a word's surprisal, in nats. A † marks a word that had not yet been heard."


@dataclass(frozen=True, repr=False)
class WordTable:
    rows: list[Row]  # for each `age`, its `words` and their `total`

    @classmethod
    def of(cls, run: LoadedRun, text: str) -> "WordTable":
        return cls(sentence(run, text)["rows"])

    @property
    def header(self) -> list[str]:
        return ["", *(word["word"] for word in self.rows[0]["words"]), "total"]

    def __repr__(self) -> str:
        body = [[r["age"], *map(_number, r["words"]), f"{r['total']:.1f}"] for r in self.rows]
        return f"{table(self.header, body, left=1)}\n{KEY}"

    def _repr_html_(self) -> str:
        """A notebook calls this to draw the table."""
        lines = ["".join(f"<th>{escape(name)}</th>" for name in self.header)]
        for row in self.rows:
            cells = "".join(map(_shaded, row["words"]))
            lines.append(f"<th>{escape(row['age'])}</th>{cells}<td>{row['total']:.1f}</td>")
        return f"<table>{''.join(f'<tr>{line}</tr>' for line in lines)}</table><p>{KEY}</p>"


def _number(word: Row) -> str:
    return f"{word['surprisal']:.1f}" + "†" * word["unheard"]


def _shaded(word: Row) -> str:
    shade = min(1, word["surprisal"] / DARKEST)
    return f'<td style="background:rgba(230,159,0,{shade:.2f})">{_number(word)}</td>'
