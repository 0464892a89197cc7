"""N-gram baselines: interpolated Kneser-Ney (Chen and Goodman 1998), with one fixed discount.

    p(w | context) = (max(count(context w) - D, 0) + D * kinds(context) * p(w | shorter context))
                     / count(context)

kinds(context) is how many distinct tokens have followed it. At the highest order, a count is of
occurrences. Below it, it is of the distinct tokens that came before. Below unigrams, every token
is equally likely. Each utterance starts after as many <s> as the order needs, and ends with </s>.
"""

from collections.abc import Sequence
from functools import cached_property, lru_cache, partial

import numpy as np

from babylm.data.sequences import Sequences, enclose, positions
from babylm.data.tokenizer import Tokenizer
from babylm.data.tokens import extra_nats
from babylm.evaluation.heard import Heard
from babylm.evaluation.request import BASELINES, stage_heard
from babylm.evaluation.scoring import TokenSurprisals
from babylm.evaluation.words import boundaries, word_ends
from babylm.messages import UserError
from babylm.runs.trained import Trained

_DISCOUNT = 0.75


class NGram:
    """A learner. An n-gram is held as one integer, whose digits in base V are its tokens."""

    trained: Trained  # the model whose text it heard, if it is a baseline

    def __init__(self, order: int, heard: Sequences, tokenizer: Tokenizer) -> None:
        if tokenizer.size**order >= 2**63:
            raise UserError(
                f"A {order}-gram of {tokenizer.size:,} tokens does not fit in one integer. Use a "
                "shorter n-gram, or a smaller vocabulary."
            )
        self.order = order
        self.tokenizer = tokenizer
        self._heard = heard
        self._base = tokenizer.size

    @cached_property
    def _tables(self) -> list[tuple[np.ndarray, ...]]:
        """For each order, from the highest down: its n-grams' counts, and its contexts'."""
        tables: list[tuple[np.ndarray, ...]] = []
        grams = self._grams(self._heard)
        for n in range(self.order, 0, -1):
            grams, counts = np.unique(grams, return_counts=True)
            contexts, context_of, kinds = np.unique(
                grams // self._base, return_inverse=True, return_counts=True
            )
            tables.append((grams, counts, contexts, np.bincount(context_of, counts), kinds))
            grams = grams % self._base ** (n - 1)  # Each distinct one loses its first token.
        return tables

    def surprisal(self, texts: str | Sequence[str]) -> list[float]:
        texts = [texts] if isinstance(texts, str) else texts
        return [
            float(v.nats.sum()) for v in self.token_surprisals(_encoded(self.tokenizer, *texts))
        ]

    def distribution(self, before: Sequence[int]) -> np.ndarray:
        """[V]: each token's probability, after an utterance's first tokens."""
        context = 0
        for token in [*[self.tokenizer.bos] * self.order, *before][len(before) + 1 :]:
            context = context * self._base + int(token)
        return self._probabilities(context * self._base + np.arange(self._base))

    def _grams(self, texts: Sequences) -> np.ndarray:
        """The n-gram that ends at each token, and at each </s>."""
        ids, lengths = enclose(texts, self.tokenizer)
        place, grams = positions(lengths), ids.astype(np.int64)
        for back in range(1, self.order):
            earlier = np.where(place >= back, np.roll(ids, back), self.tokenizer.bos)
            grams += earlier.astype(np.int64) * self._base**back
        return grams[place > 0]

    def _probabilities(self, asked: np.ndarray) -> np.ndarray:
        """For each n-gram, the probability of its last token after the others. See the formula."""
        p = np.full(len(asked), 1 / self._base)
        for n, (grams, counts, contexts, totals, kinds) in enumerate(reversed(self._tables), 1):
            gram = asked % self._base**n  # its last n tokens
            context = gram // self._base  # those, without the very last
            count = _look_up(grams, counts, gram)
            total = _look_up(contexts, totals, context)
            spared = _DISCOUNT * _look_up(contexts, kinds, context)
            interpolated = ((count - _DISCOUNT).clip(min=0) + spared * p) / total.clip(min=1)
            p = np.where(total > 0, interpolated, p)  # A context never heard changes nothing.
        return p

    def token_surprisals(self, texts: Sequences) -> list[TokenSurprisals]:
        values = -np.log(self._probabilities(self._grams(texts)))
        is_end = positions(texts.lengths + 1) == np.repeat(texts.lengths, texts.lengths + 1)
        values[~is_end] += extra_nats(self.tokenizer, texts)
        by_text = np.split(values, (texts.lengths + 1).cumsum())[:-1]
        return [TokenSurprisals(1 + np.arange(len(nats)), nats) for nats in by_text]

    def end_costs(self, texts: Sequences) -> list[np.ndarray]:
        """The formula, summed over every token before which a word ends."""
        is_boundary, asked = boundaries(self.tokenizer), self._grams(texts)
        p = np.full(len(asked), is_boundary.mean())
        for n, (grams, counts, contexts, totals, kinds) in enumerate(reversed(self._tables), 1):
            context = asked % self._base**n // self._base
            discounted = (counts - _DISCOUNT) * is_boundary[grams % self._base]
            kept = np.bincount(np.searchsorted(contexts, grams // self._base), discounted)
            total = _look_up(contexts, totals, context)
            spared = _DISCOUNT * _look_up(contexts, kinds, context)
            interpolated = (_look_up(contexts, kept, context) + spared * p) / total.clip(min=1)
            p = np.where(total > 0, interpolated, p)
        cuts = (texts.lengths + 1).cumsum()
        by_text = zip(np.split(asked % self._base, cuts), np.split(-np.log(p), cuts), strict=True)
        return [costs * word_ends(tokens, self.tokenizer) for tokens, costs in by_text][:-1]

    def entropies(self, texts: Sequences) -> list[np.ndarray]:
        contexts, which = np.unique(self._grams(texts) // self._base, return_inverse=True)
        found = []
        for some in np.array_split(contexts, 1 + len(contexts) * self._base // 1_000_000):
            every_next = some[:, None] * self._base + np.arange(self._base)  # [contexts, V]
            p = self._probabilities(every_next.ravel()).reshape(every_next.shape)
            found.append(-(p * np.log(p)).sum(axis=1))
        return np.split(np.concatenate(found)[which], (texts.lengths + 1).cumsum())[:-1]

    def next_logits(self, prefixes: np.ndarray) -> np.ndarray:
        return np.log([self.distribution(prefix[1:].tolist()) for prefix in prefixes])


@lru_cache(maxsize=1)
def _encoded(tokenizer: Tokenizer, *texts: str) -> Sequences:
    """Every stage's n-gram takes the same test, and to tokenize it is most of the work."""
    return tokenizer.encode(texts)


def _look_up(keys: np.ndarray, values: np.ndarray, asked: np.ndarray) -> np.ndarray:
    """In sorted keys; 0 for one that is not there."""
    if not len(keys):
        return np.zeros(len(asked))
    place = np.searchsorted(keys, asked).clip(max=len(keys) - 1)
    return np.where(keys[place] == asked, values[place], 0)


def ngram_for(order: int, heard: Heard, trained: Trained) -> NGram:
    """It counts exactly what the model had heard by its stage."""
    ngram = NGram(order, heard.text(stage_heard(trained)), heard.tokenizer)
    ngram.trained = trained
    return ngram


for order, name in enumerate(["unigram", "bigram", "trigram", "4-gram", "5-gram"], 1):
    BASELINES[name] = partial(ngram_for, order)
