"""All the text that the settings name: the corpus, a second corpus, and added sentences."""

import hashlib
import zlib
from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import cache

import numpy as np

from babylm.config import DataConfig
from babylm.data.corpus import read_speech
from babylm.data.normal_form import normal_form
from babylm.data.own_files import sentences_to_add
from babylm.data.removal import removal_pattern
from babylm.data.select import Selection, select, select_any_age
from babylm.data.sequences import Sequences
from babylm.data.speech import Speech

CORPUS, MIX, ADDED = range(3)  # where an utterance comes from


class Sources:
    """Every word and mark has one number, in `vocabulary`, whichever source it is in."""

    def __init__(
        self,
        settings: DataConfig,
        read: Callable[[DataConfig], Speech] = read_speech,
        choose: Callable[[Speech, DataConfig], Selection] = select,
    ) -> None:
        self.vocabulary: list[str] = []
        self._numbers: dict[str, int] = {}
        self.selections: dict[int, Selection] = {}  # These three are by source.
        self.items: dict[int, Sequences] = {}  # of each utterance
        self.matches: dict[int, np.ndarray] = {}  # Does the removal's pattern match each?

        pattern, _ = removal_pattern(settings)
        column = settings.match_in if pattern else "text"
        self.take_in(CORPUS, choose(read(replace(settings, match_in=column)), settings))
        if settings.mix:  # It gives the same speakers' speech, or its text, whatever the ages.
            own = DataConfig(settings.mix, as_spoken=settings.as_spoken, match_in=column)
            speech = read(own)
            roles = settings.roles if any(kind.role for kind in speech.kinds) else ()
            own = replace(own, roles=roles, exclude_roles=settings.exclude_roles)
            self.take_in(MIX, select_any_age(speech, own))
        if settings.add:
            self.items[ADDED] = self.numbered(map(str.split, sentences_to_add(settings.add)))
        for source, chosen in self.selections.items() if pattern else ():
            self.matches[source] = chosen.speech.matches(chosen.rows, str(pattern), column)

    def take_in(self, source: int, chosen: Selection) -> None:
        items = chosen.speech.items
        numbers = np.array(list(map(self.number, chosen.speech.vocabulary)), np.int32)
        self.selections[source] = chosen
        self.items[source] = replace(items, ids=numbers[items.ids]).take(chosen.rows)

    @property
    def corpus(self) -> Selection:
        return self.selections[CORPUS]

    def numbered(self, texts: Iterable[list[str]]) -> Sequences:
        """Lists of items as numbers. An item that is new is first put in the normal form."""

        @cache
        def numbers_of(item: str) -> list[int]:
            parts = [item] if item in self._numbers else normal_form(item).split()
            return list(map(self.number, parts))

        return Sequences.from_lists(
            [n for item in text for n in numbers_of(item)] for text in texts
        )

    def number(self, item: str) -> int:
        if item not in self._numbers:
            self._numbers[item] = len(self.vocabulary)
            self.vocabulary.append(item)
        return self._numbers[item]

    def digest(self) -> str:
        """It changes with the text, but not with the seed, or when files are only moved."""
        codes = np.array([zlib.crc32(item.encode()) for item in self.vocabulary])
        arrays = [self.corpus.stage, self.corpus.transcript(), *self.matches.values()]
        for items in self.items.values():
            arrays += [codes[items.flat()], items.lengths]
        return hashlib.sha256(b"".join(array.astype("<u4").data for array in arrays)).hexdigest()
