"""Brown's (1973) fourteen morphemes, in his order, and how to spoil an utterance that needs one.

No rule drops a word: a shorter sentence would win on summed surprisal whatever its grammar. Each
changes the morpheme for a wrong form, or moves it to a wrong place.
"""

import re
from collections.abc import Callable, Iterable, Mapping
from typing import NamedTuple

from babylm.lab.children.verbs import IRREGULAR, verbs_by_form


class Morpheme(NamedTuple):
    rank: float  # in Brown's order; `in` and `on` share 2 and 3
    pattern: str  # its group `m` is the morpheme's word
    spoil: Callable[[str], str]

    def spoiled(self, text: str) -> str | None:
        match = re.search(rf"(?<![\w'-]){self.pattern}(?![\w'-])", text)
        return match and text[: match.start("m")] + self.spoil(match["m"]) + text[match.end("m") :]


def _any(words: str | Iterable[str]) -> str:
    return f"(?:{'|'.join(words.split() if isinstance(words, str) else words)})"


def _swap(rank: float, before: str, table: Mapping[str, str], after: str = "") -> Morpheme:
    return Morpheme(rank, f"{before}(?P<m>{_any(table)}){after}", table.__getitem__)


_END, _ING = (
    r" [.?!]$",
    _any([*verbs_by_form("ing"), "doing", "getting", "having", "putting", "reading"]),
)
_OWNED = _any("the your my his her our")
_HE = rf"(?:^|{_any('and because but so when if then think oh now what')} )(?:he|she) "
_THING = _any(
    "a an the my your so too very big little hot cold good nice funny happy sad tired ready"
)
_PASTS = {past: verb for verb, past in IRREGULAR.items()}
_AGREEMENT = {"is": "are", "are": "is", "was": "were", "were": "was"}
_CONTRACTED = {f"{who}'s": f"{who} are" for who in ("he", "she", "it")}
_CONTRACTED |= {f"{who}'re": f"{who} is" for who in ("you", "we", "they")} | {"i'm": "i is"}
_WH = _any("what where why who how")
# `what are` contracts to `what're`. A first word does not, nor a past, nor `is` in `where is it ?`.
_ASKED = rf"(?:^|{_WH} (?=was|were))"
_PRONOUN = _any("he she it you we they")
_INSIDE = _any("kitchen room bedroom bathroom morning afternoon woods basement hospital")
_UPON = _any("floor phone telephone counter rug")
_SEVERAL = _any("two three four five these those many")
_NOT_PLURAL = _any("is was has does his this yours ours hers theirs its us as yes guys pants")
_OWNER = rf"(?!{_any('it that he she there here what who where let')}'s)\w+'s"
_PREPOSITION = _any("in on to at with for of from about")
_NOT_NOUN = rf"(?!{_any('here there not gone back home too up down in out right coming')} |\w+ing )"

MORPHEMES = {
    "progressive": _swap(
        1, rf"(?:{_any(_CONTRACTED)}|(?:is|are) {_PRONOUN}) ", verbs_by_form("ing")
    ),
    "in": _swap(2.5, "", {"in": "on"}, f" {_OWNED} {_INSIDE}{_END}"),
    "on": _swap(2.5, "", {"on": "in"}, f" {_OWNED} {_UPON}{_END}"),
    "plural": Morpheme(
        4,
        rf"{_SEVERAL} (?!{_NOT_PLURAL} )(?P<m>\w+[^s\W]s)(?:{_END}| are)",
        lambda word: re.sub("(?<=[sc]h)es$|(?<=x)es$|s$", "", word),
    ),
    "irregular_past": _swap(5, _HE, _PASTS),
    "possessive": Morpheme(
        6,
        rf"(?:{_PREPOSITION}|that's|where's) (?:{_OWNED} )?(?P<m>{_OWNER} {_NOT_NOUN}\w+){_END}",
        lambda words: words.replace("'s", "") + "'s",
    ),
    "uncontractible_copula": _swap(
        7, rf"(?:{_ASKED}|{_WH} (?=\w+ \w+{_END}))", _AGREEMENT, f" {_PRONOUN}(?: {_THING}|{_END})"
    ),
    "articles": Morpheme(
        8, rf"(?P<m>(?:the|a|an) \w+){_END}", lambda words: " ".join(words.split()[::-1])
    ),
    "regular_past": _swap(9, _HE, verbs_by_form("ed")),
    "regular_third_person": _swap(10, _HE, verbs_by_form("s")),
    "irregular_third_person": _swap(11, _HE, {"has": "have", "does": "do", "doesn't": "don't"}),
    "uncontractible_auxiliary": _swap(12, _ASKED, _AGREEMENT, f" {_PRONOUN} {_ING}"),
    "contractible_copula": _swap(13, "", _CONTRACTED, f" {_THING}"),
    "contractible_auxiliary": _swap(14, "", _CONTRACTED, f" {_ING}"),
}
