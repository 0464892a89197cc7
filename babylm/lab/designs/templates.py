"""Making a test's items from templates and lists of words."""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping
from itertools import islice
from typing import Any

import numpy as np

from babylm.messages import UserError, suggest
from babylm.seeds import generator
from babylm.settings import require_count

Value = str | Mapping[str, str]  # a word, or its forms by name
Identity = frozenset[str]  # all the forms of the word that a value stands for
Filling = tuple[int, ...]  # for each slot, the place of its value among its options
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
    require_count("count", count or 0, 1)
    slots = _slots(templates, words)
    options = [_distinct(slot, words[slot]) for slot in slots]
    rows = []
    for item, filling in enumerate(
        _choose(_identities(options), count, generator(seed, "items")), 1
    ):
        filled = {slot: own[n] for slot, own, n in zip(slots, options, filling, strict=True)}
        columns = {slot: _first_form(value) for slot, value in filled.items()}
        for condition, template in templates.items():
            sentence = _fill(template, filled)
            rows.append({"item": item, "condition": condition, "sentence": sentence} | columns)
    return rows


def _slots(templates: Mapping[str, str], words: Mapping[str, Any]) -> list[str]:
    texts = list(templates.values()) if isinstance(templates, Mapping) else []
    if not texts or not all(isinstance(text, str) for text in texts):
        raise UserError('Give a template for each condition, as in {"good": "the {noun} is ."}.')
    for template in templates.values():
        if re.search("[{}]", _SLOT.sub("", template)):
            raise UserError(f"{template!r} has a stray brace. Write {{noun}} or {{noun[plural]}}.")
    if not isinstance(words, Mapping):
        raise UserError('Give a list of words for each slot, as in {"noun": ["dog", "cat"]}.')
    slots = list(dict.fromkeys(m[1] for text in templates.values() for m in _SLOT.finditer(text)))
    for slot in slots:
        if slot in ("item", "condition", "sentence", "predict"):
            raise UserError(f"A slot cannot be called {slot}, which is a column's name. Rename it.")
        if slot not in words:
            raise UserError(f"`words` has no list for the slot {slot}. {suggest(slot, words)}")
    return slots


def _distinct(slot: str, values: Iterable[Value]) -> list[Value]:
    is_counts = isinstance(values, Mapping) and all(isinstance(n, int) for n in values.values())
    is_list = isinstance(values, Iterable) and not isinstance(values, str | Mapping)
    if not (is_list or is_counts):
        raise UserError(f"The words for {slot} are one value. Give a list of them.")
    listed = sorted(values, key=str) if isinstance(values, set | frozenset) else list(values)
    for value in listed:
        forms = value.values() if isinstance(value, Mapping) else [value]
        if not all(isinstance(form, str | int) for form in forms):
            raise UserError(f"{slot} has {value!r}. Give a word, or a dictionary of its forms.")
    by_content = {
        frozenset(value.items()) if isinstance(value, Mapping) else str(value): value
        for value in listed
    }
    return list(by_content.values())


def _forms(value: Value) -> Identity:
    return frozenset(map(str, value.values() if isinstance(value, Mapping) else [value]))


def _identities(options: list[list[Value]]) -> list[list[Identity]]:
    """Values with one identity are one word, as `dogs` and {"one": "dog", "many": "dogs"} are.

    A form that several words share, such as the pronoun `she`, says nothing of which is meant.
    """
    distinct = {_forms(value) for own in options for value in own}
    words_with = defaultdict(list)
    for forms in distinct:
        for form in forms:
            words_with[form].append(forms)

    def identity(forms: Identity) -> Identity:
        candidates = min((words_with[form] for form in forms), key=len, default=[])
        fuller = [other for other in candidates if forms < other]
        return fuller[0] if len(fuller) == 1 else forms

    return [[identity(_forms(value)) for value in own] for own in options]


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


def _choose(
    identities: list[list[Identity]], count: int, rng: np.random.Generator
) -> list[Filling]:
    """Fillings are only listed until there are clearly enough to draw from."""
    enough = 2 * count + 10
    listed = list(islice(_every_filling(identities, {}), enough))
    if len(listed) < count:
        raise UserError(
            f"These words can make only {len(listed):,} distinct items, and count is {count:,}. "
            "Give more words, or ask for fewer."
        )
    if len(listed) < enough:
        shuffled = [listed[place] for place in rng.permutation(len(listed))]
        return _most_even(shuffled, count, [len(own) for own in identities])
    decks = [_deal(list(range(len(own))), rng) for own in identities]
    chosen: dict[Filling, None] = {}
    while len(chosen) < count:
        filling, taken = [], set()
        for deck, own in zip(decks, identities, strict=True):
            # Two rounds of the deck show every value. If all are taken, this filling is given up.
            place = next((n for n in islice(deck, 2 * len(own)) if own[n] not in taken), None)
            if place is not None:
                filling.append(place)
                taken.add(own[place])
        if len(filling) == len(identities):
            chosen[tuple(filling)] = None
    return list(chosen)


def _most_even(fillings: list[Filling], count: int, sizes: list[int]) -> list[Filling]:
    """Go through them again and again, and each time allow every value a few more uses."""
    chosen: dict[Filling, None] = {}
    uses = Counter[tuple[int, int]]()  # of each slot's each value
    allowed = 0.0  # as a share of a value's fair number of uses
    while len(chosen) < count:
        allowed += 0.1 * max(1, allowed)
        most = [math.ceil(allowed * count / size) for size in sizes]
        for filling in fillings:
            has_room = all(uses[slot, n] < most[slot] for slot, n in enumerate(filling))
            if has_room and filling not in chosen and len(chosen) < count:
                chosen[filling] = None
                uses.update(enumerate(filling))
    return list(chosen)


def _every_filling(identities: list[list[Identity]], places: dict[int, int]) -> Iterator[Filling]:
    """The slot with the fewest values is filled first, so that a dead end shows early."""
    empty = [slot for slot in range(len(identities)) if slot not in places]
    if not empty:
        yield tuple(places[slot] for slot in range(len(identities)))
        return
    slot = min(empty, key=lambda slot: len(identities[slot]))
    taken = {identities[other][place] for other, place in places.items()}
    for place, identity in enumerate(identities[slot]):
        if identity not in taken:
            yield from _every_filling(identities, places | {slot: place})


def _deal(values: list[int], rng: np.random.Generator) -> Iterator[int]:
    """Like cards: every value comes once before any comes again."""
    while True:
        yield from rng.permutation(values).tolist()
