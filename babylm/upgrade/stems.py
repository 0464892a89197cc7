"""The stems tokenizer of run folders 1 and 2, with which such a run is still scored and resumed.

Only the commonest stems are tokens. Any other is <rare>, and keeps its ending: `wugs` is <rare> -s.
A model that predicts <rare> has not yet said which word it means, so every score adds the cost of
spelling the stem out. Each letter, and then the stem's end, is a blind choice among the A letters
of the training text, any other letter, and the end. That is ln(A + 2) nats each. A stem that was
never heard therefore costs just as much as a rare one of its length that was.
"""

import json
import math
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

import numpy as np

from babylm.data import tokens
from babylm.data.normal_form import is_word, normal_form
from babylm.data.prepare import with_new_words
from babylm.data.sequences import Sequences
from babylm.data.tokenizer import SPACE, SPECIAL, Tokenizer
from babylm.messages import require_text

RARE = "<rare>"
ENDINGS = 6  # This many endings are learned.
REGULAR_ENDINGS = 4  # The commonest few are cut even from a word whose stem was never heard.
WHOLE_WORDS = 200  # The commonest words stay whole, so that `this` is not `thi -s`.
FAMILIAR = 20  # A word that was heard this often is only cut if its stem is a known word.
SHORTEST_STEM = 3  # letters


def find_endings(counts: Mapping[str, int]) -> list[str]:
    """The last one to three letters that most often turn one word into another, commonest first."""
    words_made = Counter[str]()
    for word in counts:
        for size in (1, 2, 3):
            stem, ending = word[:-size], word[-size:]
            if len(stem) >= SHORTEST_STEM and counts.get(stem, 0) >= 2:
                words_made[ending] += 1
    return _commonest(words_made, ENDINGS)


def split_word(
    word: str, counts: Mapping[str, int], endings: Sequence[str], whole: Iterable[str]
) -> tuple[str, str]:
    """A word's stem and its ending, which is "" if it has none."""
    if word in whole:
        return word, ""
    heard = counts.get(word, 0)
    cuts = [
        (word.removesuffix(ending), ending)
        for ending in sorted(endings, key=len, reverse=True)
        if word.endswith(ending) and len(word) - len(ending) >= SHORTEST_STEM
    ]
    for stem, ending in cuts:  # `dogs` is cut, since `dog` is a word that is not far rarer.
        if counts.get(stem, 0) >= max(1, heard / FAMILIAR):
            return stem, ending
    for stem, ending in cuts:  # `wugs` is cut too, on a guess.
        if heard < FAMILIAR and ending in endings[:REGULAR_ENDINGS]:
            return stem, ending
    return word, ""


def learn_stems(counts: Mapping[str, int], vocab_size: int) -> "StemTokenizer":
    """From how often each word and punctuation mark occurs in the training text."""
    endings = find_endings(counts)
    whole = set(_commonest(counts, WHOLE_WORDS))
    stem_counts = Counter[str]()
    for word, count in counts.items():
        stem, _ = split_word(word, counts, endings, whole)
        stem_counts[stem] += count
    source = {
        "kind": "stems",
        "endings": endings,
        "stems": _commonest(stem_counts, vocab_size),
        "whole": sorted(whole),
        "counts": dict(sorted(counts.items())),
    }
    return StemTokenizer(json.dumps(source, ensure_ascii=False))


def _commonest(counts: Mapping[str, int], how_many: int) -> list[str]:
    return sorted(counts, key=lambda key: (-counts[key], key))[:how_many]


@dataclass(frozen=True)
class Spelled(Sequences):
    """Sequences of stems and endings, which remember the letters of each stem that is <rare>."""

    spellings: np.ndarray  # for each entry of `ids`, those letters, or "" if it is not <rare>


class StemTokenizer(Tokenizer):
    """As in BPE, a token that starts a word has a SPACE before it in the vocabulary."""

    def __init__(self, source: str) -> None:
        self.json = source
        learned = json.loads(source)
        self.endings: list[str] = learned["endings"]
        self.counts: dict[str, int] = learned["counts"]
        self.whole = set(learned["whole"])
        self.letters: int = learned.get("letters") or len(set("".join(self.counts)))
        self.letter_cost = math.log(self.letters + 2)

        stems = [SPACE + stem for stem in (RARE, *learned["stems"])]
        self.tokens = [*SPECIAL, *self.endings, *stems]
        self.vocabulary = {token: index for index, token in enumerate(self.tokens)}
        self.size = len(self.tokens)
        self.mask, self.pad, self.unk, self.bos, self.eos = range(len(SPECIAL))
        self.rare = self.vocabulary[SPACE + RARE]
        self.ordinary = np.arange(len(SPECIAL), self.size)
        self._words: dict[str, tuple[list[int], list[str]]] = {}

    def encode(self, texts: Sequence[str]) -> Sequences:
        for text in texts:
            require_text(text)
        return self.encode_normal(map(normal_form, texts))

    def encode_normal(self, texts: Iterable[str]) -> Sequences:
        ids: list[int] = []
        spellings: list[str] = []
        edges = [0]
        for text in texts:
            for word in filter(None, text.split(" ")):
                if word not in self._words:
                    self._words[word] = self._encode_word(word)
                ids += self._words[word][0]
                spellings += self._words[word][1]
            edges.append(len(ids))
        starts, ends = np.array(edges[:-1], int), np.array(edges[1:], int)
        return Spelled(np.array(ids, np.int32), starts, ends, np.array(spellings, object))

    def _encode_word(self, word: str) -> tuple[list[int], list[str]]:
        """Its tokens, and the letters that each leaves unsaid."""
        if word.startswith(RARE):  # This is what `decode` writes.
            stem, ending = RARE, word.removeprefix(RARE)
        else:
            stem, ending = split_word(word, self.counts, self.endings, self.whole)
            if not ending and SPACE + stem not in self.vocabulary:
                # It has no token, so it is cut as an unheard word is, and costs no more than one.
                stem, ending = split_word(word, {}, self.endings, ())
        if SPACE + stem in self.vocabulary:
            ids, spellings = [self.vocabulary[SPACE + stem]], [""]
        else:
            ids, spellings = [self.rare], [stem]
        if ending in self.endings:
            return [*ids, self.vocabulary[ending]], [*spellings, ""]
        return ids, spellings

    def decode(self, ids: Iterable[int]) -> str:
        return "".join(self.tokens[token] for token in ids).replace(SPACE, " ").strip()

    def texts(self, sequences: Sequences) -> list[str]:
        """As `decode`, but with the letters of each <rare> stem, where those are known."""
        pieces = np.array(self.tokens, object)[sequences.flat()]
        if isinstance(sequences, Spelled):
            stems = sequences.spellings[sequences.token_indices()]
            pieces[stems != ""] = SPACE + stems[stems != ""]
        spans = pairwise([0, *sequences.lengths.cumsum().tolist()])
        return ["".join(pieces[start:end]).replace(SPACE, " ").strip() for start, end in spans]

    @cached_property
    def starts_item(self) -> np.ndarray:
        return np.array([token.startswith(SPACE) for token in self.tokens])

    def with_new_words(self, words: Sequence[str]) -> "StemTokenizer":
        """Each of the words becomes a stem that is never cut, and can take any ending."""
        learned = json.loads(self.json)
        for word in words:
            if word not in learned["stems"]:
                learned["stems"].append(word)
            learned["counts"].setdefault(word, 1)
        learned["whole"] = sorted({*learned["whole"], *words})
        return StemTokenizer(json.dumps(learned, ensure_ascii=False))

    def covering(self, words: Iterable[str]) -> "StemTokenizer":
        """With a token for the stem of each of the words, so that none of them is <rare>."""
        tokenizer = self
        for word in sorted(words, key=len):  # `wug` comes first, so that `wugs` is `wug -s`.
            if stem := tokenizer._encode_word(word)[1][0]:
                tokenizer = tokenizer.with_new_words([stem])
        return tokenizer

    def without_rare_words(self) -> "StemTokenizer":
        """Forget the words that have no token."""
        learned = json.loads(self.json)
        stems = set(learned["stems"])
        counts = {word: count for word, count in self.counts.items() if word in stems}
        for word, count in self.counts.items():  # A few are cut as they are only for their count.
            cut = split_word(word, self.counts, self.endings, self.whole)
            if cut[0] in stems and cut != split_word(word, counts, self.endings, self.whole):
                counts[word] = count
        learned |= {"counts": counts, "whole": sorted(self.whole & stems), "letters": self.letters}
        return StemTokenizer(json.dumps(learned, ensure_ascii=False))


def spellings_of(sequences: Sequences) -> np.ndarray:
    """[T]: the letters of each token that is <rare>, and "" for every other token."""
    if isinstance(sequences, Spelled):
        return sequences.spellings[sequences.token_indices()]
    return np.full(sequences.lengths.sum(), "", object)


# How the package's functions treat this tokenizer and its sequences.

tokens.texts_of.register(StemTokenizer, StemTokenizer.texts)
with_new_words.register(StemTokenizer, StemTokenizer.with_new_words)


@tokens.count_items.register
def _count_items(tokenizer: StemTokenizer, sequences: Sequences) -> Counter[str]:
    return Counter(item for text in tokenizer.texts(sequences) for item in text.split())


@tokens.words_per_sequence.register
def _words_per_sequence(tokenizer: StemTokenizer, sequences: Sequences) -> np.ndarray:
    starts_word = tokens.starts_word(tokenizer)[sequences.ids]
    if isinstance(sequences, Spelled):  # A rare punctuation mark is <rare> too, but is no word.
        rare = np.flatnonzero(sequences.ids == tokenizer.rare)
        starts_word[rare] = [is_word(stem or "rare") for stem in sequences.spellings[rare]]
    return sequences.total(starts_word)


@tokens.extra_nats.register
def _spelling_costs(tokenizer: StemTokenizer, sequences: Sequences) -> np.ndarray:
    letters = np.array([len(stem) for stem in spellings_of(sequences)])
    return np.where(letters > 0, (letters + 1) * tokenizer.letter_cost, 0.0)


@tokens.to_arrays.register
def _to_arrays(tokenizer: StemTokenizer, sequences: Sequences) -> dict[str, np.ndarray]:
    rare = spellings_of(sequences)[sequences.flat() == tokenizer.rare]
    letters = np.frombuffer(json.dumps(rare.tolist()).encode(), np.uint8)
    return tokens.to_arrays.dispatch(Tokenizer)(tokenizer, sequences) | {"rare": letters}


@tokens.from_arrays.register
def _from_arrays(tokenizer: StemTokenizer, arrays: Mapping[str, np.ndarray]) -> Sequences:
    plain = tokens.from_arrays.dispatch(Tokenizer)(tokenizer, arrays)
    spellings = np.full(len(plain.ids), "", object)
    if "rare" in arrays:
        spellings[plain.ids == tokenizer.rare] = json.loads(arrays["rare"].tobytes())
    return Spelled(plain.ids, plain.starts, plain.ends, spellings)
