"""What is known about children's first words: when they learn each, and how concrete it is.

The ages are from Wordbank (Frank et al. 2017), and the ratings from Brysbaert et al. (2014).
"""

import re
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from babylm.data import records
from babylm.data.normal_form import normal_form, words_in
from babylm.data.records import one_file, show_first
from babylm.messages import UserError

# Wordbank's lexical classes, by the words that its tables use for them and for their categories.
CLASSES = {
    "nouns": (
        "nouns animals vehicles toys food_drink clothing body_parts household "
        "furniture_rooms outside"
    ),
    "predicates": "predicates verbs adjectives action_words descriptive_words",
    "function_words": (
        "function_words pronouns question_words locations quantifiers helping_verbs "
        "connecting_words"
    ),
}
_NOTE = re.compile(r"[(（\[【][^)）\]】]*[)）\]】]|[*＊]")
_ENDING = re.compile(r"-.*|(?:[cnstv]|ss|ll|ch|nn|tt|[eè]r|eus|tric)?es?|essa|aux|in")
_ARTICLE = re.compile(r"^(?:(?:le|la|les|un|une|des|du|se) |[ls]')(?=\w)")  # French lists have them


class Word(NamedTuple):
    name: str
    forms: tuple[str, ...]  # `soda/pop` has two
    months: float  # at which half of children say it
    kind: str  # one of CLASSES, or `other`
    gloss: str  # in English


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
    words, left_out = read_words(path)
    return {word.name: word.months for word in words}, left_out


def read_words(path: Path) -> tuple[list[Word], Counter[str]]:
    file = one_file(path, records.SUFFIXES)
    entries = []
    column = "item_definition" if records.has_columns(file, ["item_definition"]) else "definition"
    for line, row in records.read_records(file, [column]):
        where = f"{file.name}, line {line}: a share"
        months = [name for name in row if re.fullmatch(r"\d+(\.\d+)?", name)]
        found = {float(month): records.parse_number(str(row[month]), where) for month in months}
        shares = {month: share for month, share in sorted(found.items()) if share is not None}
        if not shares or max(shares.values()) > 1:
            raise UserError(f"{where} from 0 to 1 is needed under each month, such as `16`.")
        forms = _forms(row[column])
        gloss = (_forms(records.optional(row, "uni_lemma")) or forms or ("",))[0]
        age = first_crossing(list(shares), list(shares.values()), 0.5)
        entries.append(("/".join(forms), forms, age, _class_of(row), gloss))

    senses = Counter(name for name, *_ in entries)
    words, left_out = [], Counter[str]()
    for name, forms, age, kind, gloss in entries:
        if not forms:
            left_out["no_word"] += 1
        elif senses[name] > 1:
            left_out["several_senses"] += 1  # a token cannot tell them apart
        elif age is None:
            left_out["not_said_by_half"] += 1
        else:
            words.append(Word(name, forms, age, kind, gloss))
    if words:
        show_first(path, f"{words[0].name!r}, which half say at {words[0].months:.1f} months")
    return words, left_out


def _forms(definition: str) -> tuple[str, ...]:
    """`chicken (food)`, `ouch!`, `daddy*`, `soda/pop`, `le chat`, `petit/e`, `sarto/a`"""
    first, *others = (
        _ARTICLE.sub("", " ".join(words_in(p))) for p in _NOTE.sub("", definition).split("/")
    )
    forms = [first, *(part for part in others if not _is_ending(part, first))]
    return tuple(dict.fromkeys(filter(None, forms)))


def _is_ending(part: str, word: str) -> bool:
    """After a slash may stand another word, or only the ending of another gender or number."""
    has_case = part.lower() != part.upper()  # A Chinese word of one character is no ending.
    if not has_case or (word.startswith(part) and len(part) > 1):
        return False
    is_short = len(part) <= 2 and len(word) > len(part) + 1
    return is_short or (len(word) > 2 and _ENDING.fullmatch(part) is not None)


def _class_of(row: records.Record) -> str:
    named = records.first_of(row, ("lexical_class", "lexical_category", "category"))
    return next(
        (k for k, names in CLASSES.items() if records.column_name(named) in names.split()), "other"
    )


def read_concreteness(path: Path) -> dict[str, float]:
    file = one_file(path, (".txt", *records.SUFFIXES))
    ratings = {}
    for line, row in records.read_records(file, ["word", "conc.m"]):
        rating = records.parse_number(row["conc.m"], f"{file.name}, line {line}: Conc.M")
        if rating is not None:
            ratings[normal_form(row["word"])] = rating
    return ratings
