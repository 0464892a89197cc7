"""The data steps of the earlier releases, where they differed from today's.

    split -> filter, with data.train_tokens -> budget -> remove -> mix -> add -> transform

The tokenizer was learned before all but the first, and the steps worked on its tokens.
"""

import numpy as np

from babylm.data import steps, synthetic
from babylm.data.budget import displace
from babylm.data.sequences import Sequences
from babylm.data.sources import MIX
from babylm.data.split import hold_out
from babylm.data.tokenizer import Tokenizer
from babylm.data.utterances import Context, Utterances
from babylm.data.vocabulary import LEARNED, learn_tokenizer, open_tokenizer

_LARGE_CORPUS = 300_000  # With fewer training utterances than this, data.thin_under did nothing.


class OldContext(Context):
    def item_tokens(self) -> Sequences:
        """The items are in an old normal form, which stems must not put in today's."""
        assert self.tokenizer
        if self._tokens is None or len(self._tokens) < len(self.sources.vocabulary):
            self._tokens = self.tokenizer.encode_normal(self.sources.vocabulary)
        return self._tokens

    def words(self, text: Sequences) -> np.ndarray:
        assert self.tokenizer
        return text.total(self.tokenizer.count_words(self.item_tokens())[text.ids])


def old_tokenizer(context: Context) -> Tokenizer:
    settings, sources = context.config.data, context.sources
    if settings.tokenizer not in LEARNED:
        return open_tokenizer(settings.tokenizer)
    texts = []
    for source in sources.selections:
        own = Utterances.of(sources, source)
        if settings.corpus != synthetic.NAME or settings.mix:
            own = steps.split(own, context)
            own = own.take((own.text.lengths >= settings.min_items) | settings.chunks)
        texts.append(own.text.take(own.training))
    return learn_tokenizer(context, Sequences.join(texts))


def old_steps(rules: int, train_tokens: int | None, thin_under: int) -> steps.Steps:
    def split(utterances: Utterances, context: Context) -> Utterances:
        config = context.config
        usable = utterances.text.lengths >= config.data.min_items
        if rules == 1 or config.data.tokenizer not in LEARNED:
            usable &= context.tokens(utterances.text) <= config.model.max_length
        return hold_out(utterances, usable, config.data)

    def filter_out(utterances: Utterances, context: Context) -> Utterances:
        utterances = steps.drop_by_length(utterances, context)
        if train_tokens:
            utterances = _share_of_tokens(utterances, context.tokens(utterances.text), train_tokens)
        utterances = steps.drop_repeats(utterances, context)
        if not thin_under or len(utterances.training) < _LARGE_CORPUS:
            return utterances
        is_short = context.tokens(utterances.text) < thin_under  # One in four of these was kept.
        by_stage = utterances.training_by_stage().values()
        dropped = [np.delete(rows[is_short[rows]], slice(None, None, 4)) for rows in by_stage]
        return utterances.without(np.concatenate(dropped))

    def mix(utterances: Utterances, context: Context) -> Utterances:
        if MIX not in context.sources.items:
            return utterances
        second = steps.filter_out(split(Utterances.of(context.sources, MIX), context), context)
        return displace(utterances, second, context)

    first = {"select": steps.select, "split": split, "filter": filter_out, "budget": steps.budget}
    return first | {
        "remove": steps.remove,
        "mix": mix,
        "add": steps.add,
        "transform": steps.transform,
    }


def _share_of_tokens(utterances: Utterances, lengths: np.ndarray, wanted: int) -> Utterances:
    share, beyond = wanted / lengths[utterances.training].sum(), []
    for rows in utterances.training_by_stage().values():
        shuffled = rows[np.argsort(utterances.rank[rows])]
        tokens = lengths[shuffled].cumsum()
        beyond.append(shuffled[np.searchsorted(tokens, round(share * tokens[-1])) + 1 :])
    return utterances.without(np.concatenate(beyond))
