"""A prediction, such as `what[2] - that[2] < 0 and good < bad`. It is parsed, and never run.

    prediction = comparison, or several that are all joined by `and`, or all by `or`
    comparison = sum, then < or > or =, then sum
    sum        = terms joined by + or -
    term       = a number, `name`, `name[region]`, or anything above in brackets

SyntaxGym's spellings are read too: (2;%name%) for a region, (*;%name%) for the sum of the regions,
& and | for `and` and `or`, and square brackets.
"""

import re
from collections import Counter
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from fractions import Fraction
from statistics import fmean
from typing import NoReturn

import numpy as np

from babylm.evaluation.scoring import TIE
from babylm.messages import UserError, suggest
from babylm.seeds import generator

Part = tuple[str, int | str | None]  # a condition, and a region; "*": all; None: with its end too
Values = Mapping[Part, float]
EQUAL = 0.001  # SyntaxGym's `=` allows this much difference.
_CHANCES: dict[str, float] = {}  # by prediction, since all the items of a test may have the same


@dataclass(frozen=True)
class Sum:
    signs: Mapping[Part, int]
    constant: float = 0.0

    def plus(self, other: "Sum", sign: int) -> "Sum":
        signs = Counter(self.signs)
        signs.update({part: sign * own for part, own in other.signs.items()})
        return Sum(dict(signs), self.constant + sign * other.constant)

    def of(self, values: Values) -> float:
        return self.constant + sum(sign * values[part] for part, sign in self.signs.items())


@dataclass(frozen=True)
class Comparison:
    margin: Sum  # the side that should be larger, minus the other
    equal_within: float | None = None  # for `=`

    def comparisons(self) -> list["Comparison"]:
        return [self]

    def effect(self, values: Values) -> float:
        """By how much it holds. It is negative if it does not."""
        margin = self.margin.of(values)
        return margin if self.equal_within is None else self.equal_within - abs(margin)

    def holds(self, values: Values) -> bool:
        return self.effect(values) > TIE

    def ties(self, values: Values) -> bool:
        return abs(self.effect(values)) <= TIE


@dataclass(frozen=True)
class Joined:
    word: str  # `and` or `or`
    parts: list["Prediction"]

    def comparisons(self) -> list[Comparison]:
        return [each for part in self.parts for each in part.comparisons()]

    def effect(self, values: Values) -> float:
        """The mean if all must hold, so that a liking for one word cancels. Otherwise the best."""
        effects = [part.effect(values) for part in self.parts]
        return fmean(effects) if self.word == "and" else max(effects)

    def holds(self, values: Values) -> bool:
        return (all if self.word == "and" else any)(part.holds(values) for part in self.parts)


Prediction = Comparison | Joined


def chance_of(prediction: Prediction) -> float:
    """How often it would hold if the surprisals were random: a half for `a < b`, a quarter for
    `a < b and c < d`, and a third for `a < b and a < c`. Its numbers are taken to be 0.
    """
    if (key := repr(prediction)) not in _CHANCES:
        parts = dict.fromkeys(p for each in prediction.comparisons() for p in each.margin.signs)
        draws = dict(
            zip(parts, generator("chance").normal(size=(len(parts), 200_000)), strict=True)
        )

        def holds(own: Prediction) -> np.ndarray:
            if isinstance(own, Joined):
                return (np.all if own.word == "and" else np.any)(
                    list(map(holds, own.parts)), axis=0
                )
            margin = sum(sign * draws[part] for part, sign in own.margin.signs.items())
            return (margin + np.zeros(200_000) > 0) & (own.equal_within is None)

        share = float(holds(prediction).mean())
        fraction = float(Fraction(share).limit_denominator(24))  # It is usually a simple one.
        _CHANCES[key] = fraction if abs(fraction - share) < 0.003 else round(share, 3)
    return _CHANCES[key]


def parse_prediction(text: str, conditions: Collection[str], unit: float = 1.0) -> Prediction:
    """`unit` is how many nats the number 1 stands for."""
    parser = _Parser(text, conditions, unit)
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
    def __init__(self, text: str, conditions: Collection[str], unit: float) -> None:
        self.text = text
        self.conditions = conditions
        self.unit = unit
        self.at = 0

    def prediction(self) -> Sum | Prediction:
        parts, words = [self.comparison()], set()
        while joiner := self.take(r"and\b|&|or\b|\|"):
            words.add("and" if joiner[0] in ("and", "&") else "or")
            if len(words) > 1:
                self.fail("has both `and` and `or`. Show with brackets which comes first")
            parts.append(self.comparison())
        if not words:
            return parts[0]
        word, joined = words.pop(), list[Prediction]()
        for part in parts:
            if isinstance(part, Sum):
                self.fail(f"needs a comparison on each side of `{word}`")
            joined += part.parts if isinstance(part, Joined) and part.word == word else [part]
        return Joined(word, joined)

    def comparison(self) -> Sum | Prediction:
        left = self.sum()
        operator = self.take(r"[<>=](?![<>=])")
        if not operator:
            return left
        left, right = self.number(left), self.number(self.sum())
        margin = left.plus(right, -1) if operator[0] == ">" else right.plus(left, -1)
        return Comparison(margin, EQUAL * self.unit if operator[0] == "=" else None)

    def sum(self) -> Sum | Prediction:
        total = self.term()
        while sign := self.take(r"[+-]"):
            total = self.number(total).plus(self.number(self.term()), 1 if sign[0] == "+" else -1)
        return total

    def term(self) -> Sum | Prediction:
        if found := self.take(r"\((\d+|\*);%([^%]+)%\)"):
            if found[2] not in self.conditions:
                self.unknown(found[2], found.start())
            return Sum({(found[2], "*" if found[1] == "*" else int(found[1])): 1})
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
            return Sum({}, float(found[0]) * self.unit)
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
