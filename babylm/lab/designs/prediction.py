"""A prediction, such as `what[2] - that[2] < 0 and good < bad`. It is parsed, and never run.

    prediction = comparison, or several joined by `and`
    comparison = sum, then < or > or =, then sum
    sum        = terms joined by + or -
    term       = a number, `name`, `name[region]`, or anything above in brackets

SyntaxGym's spellings are read too: (2;%name%) for a region, & for `and`, and square brackets.
"""

import re
from collections import Counter
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import NoReturn

from babylm.evaluation.scoring import TIE
from babylm.messages import UserError, suggest

Part = tuple[str, int | None]  # a condition, and one of its regions; None is the whole sentence
EQUAL = 0.001  # SyntaxGym's `=` allows a difference of this many nats.


@dataclass(frozen=True)
class Sum:
    signs: Mapping[Part, int]
    constant: float = 0.0

    def plus(self, other: "Sum", sign: int) -> "Sum":
        signs = Counter(self.signs)
        signs.update({part: sign * own for part, own in other.signs.items()})
        return Sum(dict(signs), self.constant + sign * other.constant)

    def of(self, values: Mapping[Part, float]) -> float:
        return self.constant + sum(sign * values[part] for part, sign in self.signs.items())


@dataclass(frozen=True)
class Comparison:
    operator: str
    margin: Sum  # its right side minus its left

    def ties(self, values: Mapping[Part, float]) -> bool:
        return self.operator != "=" and abs(self.margin.of(values)) <= TIE

    def holds(self, values: Mapping[Part, float]) -> bool:
        margin = self.margin.of(values)
        return {"<": margin > TIE, ">": margin < -TIE, "=": abs(margin) <= EQUAL}[self.operator]


Prediction = list[Comparison]  # All of them must hold.


def parse_prediction(text: str, conditions: Collection[str]) -> Prediction:
    parser = _Parser(text, conditions)
    try:
        prediction = parser.prediction()
    except RecursionError:
        parser.fail("has too many brackets")
    if parser.rest():
        parser.fail("cannot be read from here on")
    if isinstance(prediction, Sum):
        parser.fail("compares nothing. Use < or >")
    return prediction


class _Parser:
    def __init__(self, text: str, conditions: Collection[str]) -> None:
        self.text = text
        self.conditions = conditions
        self.at = 0

    def prediction(self) -> Sum | Prediction:
        found = self.comparison()
        while self.take(r"and\b|&"):
            more = self.comparison()
            if isinstance(found, Sum) or isinstance(more, Sum):
                self.fail("needs a comparison on each side of `and`")
            found = found + more
        return found

    def comparison(self) -> Sum | Prediction:
        left = self.sum()
        operator = self.take(r"[<>=](?![<>=])")
        if not operator:
            return left
        right = self.sum()
        return [Comparison(operator[0], self.number(right).plus(self.number(left), -1))]

    def sum(self) -> Sum | Prediction:
        total = self.term()
        while sign := self.take(r"[+-]"):
            total = self.number(total).plus(self.number(self.term()), 1 if sign[0] == "+" else -1)
        return total

    def term(self) -> Sum | Prediction:
        if found := self.take(r"\((\d+|\*);%([^%]+)%\)"):
            if found[2] not in self.conditions:
                self.unknown(found[2], found.start())
            return Sum({(found[2], None if found[1] == "*" else int(found[1])): 1})
        for name in sorted(self.conditions, key=len, reverse=True):  # A name may have - in it.
            if found := self.take(rf"{re.escape(name)}(?![\w.])(?:\s*\[\s*(\d+)\s*\])?"):
                if name.isdecimal() and not found[1]:
                    self.at = found.start()
                    self.fail(
                        f"has {name}, which may be a number or a condition. Write {name}.0 for "
                        "the number, or give the condition a name with a letter"
                    )
                return Sum({(name, int(found[1]) if found[1] else None): 1})
        if found := self.take(r"(?:\d+\.?\d*|\.\d+)(?!\w)"):
            return Sum({}, float(found[0]))
        if self.take("-"):
            return Sum({}).plus(self.number(self.term()), -1)
        if bracket := self.take(r"[(\[]"):
            inside = self.prediction()
            if not self.take(r"\)" if bracket[0] == "(" else r"\]"):
                self.fail("needs a closing bracket here")
            return inside
        if found := self.take(r"\w+"):
            self.unknown(found[0], found.start())
        self.fail("needs a condition or a number here")

    def number(self, value: Sum | Prediction) -> Sum:
        if not isinstance(value, Sum):
            self.fail("uses a comparison as a number")
        return value

    def rest(self) -> str:
        return self.text[self.at :].lstrip()

    def take(self, pattern: str) -> re.Match[str] | None:
        found = re.compile(pattern).match(self.text, len(self.text) - len(self.rest()))
        if found:
            self.at = found.end()
        return found

    def unknown(self, name: str, at: int) -> NoReturn:
        self.at = at
        self.fail(f"names {name!r}, which is no condition. {suggest(name, self.conditions)}")

    def fail(self, problem: str) -> NoReturn:
        pointer = " " * (len(self.text) - len(self.rest())) + "^"
        stop = "" if problem[-1] in ".?" else "."
        raise UserError(f"The prediction {problem}{stop}\n  {self.text}\n  {pointer}")
