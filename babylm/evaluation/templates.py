"""Making a test's items from templates and lists of words."""

import re
from collections.abc import Iterable, Iterator, Mapping
from itertools import islice
from typing import Any

import numpy as np

from babylm.messages import UserError, suggest
from babylm.seeds import generator
from babylm.settings import require_count

Value = str | Mapping[str, str]  # a word, or its forms by name
Filling = tuple[int, ...]  # for each slot, a number that stands for its value
_SLOT = re.compile(r"\{(\w+)(?:\[([^\[\]{}]+)\])?\}")


def make_items(
    templates: Mapping[str, str],
    words: Mapping[str, Iterable[Value]],
    count: int,
    seed: int = 0,
) -> list[dict[str, Any]]:
    """`count` distinct items, with a row for each condition: item, condition, sentence and slots.

    `templates` has a sentence for each condition, with slots such as {noun} or {noun[plural]}.
    An item fills a slot in the same way in all its conditions, and never gives two slots the same
    value. Each slot's values are used about equally often.
    """
    require_count("count", count, 1)
    slots = _slots(templates, words)
    values: dict[str, Value] = {}  # every distinct value, so that equal ones get one number
    options = []
    for slot in slots:
        own = {_identity(value): value for value in _listed(slot, words[slot])}
        values |= own
        options.append(list(own))
    number_of = {identity: number for number, identity in enumerate(values)}
    choices = [[number_of[identity] for identity in own] for own in options]
    by_number = list(values.values())

    rows = []
    for item, filling in enumerate(_choose(choices, count, generator(seed, "items")), 1):
        filled = {slot: by_number[number] for slot, number in zip(slots, filling, strict=True)}
        columns = {slot: _first_form(value) for slot, value in filled.items()}
        for condition, template in templates.items():
            sentence = _fill(template, filled)
            rows.append({"item": item, "condition": condition, "sentence": sentence} | columns)
    return rows


def _slots(templates: Mapping[str, str], words: Mapping[str, Any]) -> list[str]:
    if not isinstance(templates, Mapping) or not templates:
        raise UserError('Give a template for each condition, as in {"good": "the {noun} is ."}.')
    for template in templates.values():
        if re.search("[{}]", _SLOT.sub("", template)):
            raise UserError(f"{template!r} has a stray brace. Write {{noun}} or {{noun[plural]}}.")
    slots = list(dict.fromkeys(m[1] for text in templates.values() for m in _SLOT.finditer(text)))
    for slot in slots:
        if slot in ("item", "condition", "sentence", "predict"):
            raise UserError(f"A slot cannot be called {slot}, which is a column's name. Rename it.")
        if slot not in words:
            raise UserError(f"`words` has no list for the slot {slot}. {suggest(slot, words)}")
    return slots


def _listed(slot: str, values: Iterable[Value]) -> list[Value]:
    if isinstance(values, str):
        raise UserError(f"The words for {slot} are one string. Give a list, as from .split().")
    return sorted(values, key=str) if isinstance(values, set | frozenset) else list(values)


def _identity(value: Value) -> str:
    return repr(sorted(value.items())) if isinstance(value, Mapping) else str(value)


def _first_form(value: Value) -> str:
    return next(iter(value.values()), "") if isinstance(value, Mapping) else value


def _fill(template: str, filled: Mapping[str, Value]) -> str:
    def word(slot: re.Match[str]) -> str:
        value, form = filled[slot[1]], slot[2]
        if not isinstance(value, Mapping) and form is None:
            return str(value)
        if not isinstance(value, Mapping) or form not in value:
            raise UserError(f"{slot[0]} cannot be filled from {value!r}. Check the forms' names.")
        return str(value[form])

    return _SLOT.sub(word, template)


def _choose(choices: list[list[int]], count: int, rng: np.random.Generator) -> list[Filling]:
    """Fillings are only listed until there are clearly enough to draw from."""
    enough = 2 * count + 10
    listed = list(islice(_every_filling(choices, ()), enough))
    if len(listed) < count:
        raise UserError(
            f"These words can make only {len(listed):,} distinct items, and count is {count:,}. "
            "Give more words, or ask for fewer."
        )
    if len(listed) < enough:
        return [listed[place] for place in rng.permutation(len(listed))[:count]]
    decks = [_deal(own, rng) for own in choices]
    chosen: dict[Filling, None] = {}
    while len(chosen) < count:
        filling: Filling = ()
        for deck, own in zip(decks, choices, strict=True):
            # Two rounds of the deck show every value. If all are taken, this filling is given up.
            filling += tuple(islice((v for v in islice(deck, 2 * len(own)) if v not in filling), 1))
        if len(filling) == len(choices):
            chosen[filling] = None
    return list(chosen)


def _every_filling(choices: list[list[int]], start: Filling) -> Iterator[Filling]:
    if len(start) == len(choices):
        yield start
    elif all(choices):
        for value in choices[len(start)]:
            if value not in start:
                yield from _every_filling(choices, (*start, value))


def _deal(values: list[int], rng: np.random.Generator) -> Iterator[int]:
    """Like cards: every value comes once before any comes again."""
    while True:
        yield from rng.permutation(values).tolist()
