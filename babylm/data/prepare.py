"""From the settings to a run's text: read, take the steps, learn a tokenizer, and make stages."""

from typing import NamedTuple

from babylm.config import Config, DataConfig
from babylm.data.removal import as_removal
from babylm.data.sequences import Sequences
from babylm.data.sources import ADDED, Sources
from babylm.data.stages import Text, make_stages
from babylm.data.steps import follow_steps
from babylm.data.tokenizer import Tokenizer
from babylm.data.utterances import Context
from babylm.data.vocabulary import (
    LEARNED,
    judge_fit,
    learn_tokenizer,
    new_words,
    open_tokenizer,
    require_spaces,
)
from babylm.messages import UserError


def make_text(config: Config, tokenizer: Tokenizer | None = None) -> Text:
    """With `tokenizer`, or else with the one that the settings name."""
    sources = Sources(config.data)
    removal = None
    if without := as_removal(config):  # A control takes as many steps as its removal does.
        theirs = tokenizer if config.init_from or config.data.tokenizer not in LEARNED else None
        removal = make_stages(with_tokenizer(sources, without, theirs))
    context = with_tokenizer(sources, config, tokenizer)
    text = make_stages(context, steps_from=removal)
    text.about["notes"] += judge_fit(context, [stage.train.sequences for stage in text.stages])
    return text


def with_tokenizer(sources: Sources, config: Config, tokenizer: Tokenizer | None) -> Context:
    """A tokenizer that is learned here is learned from what the steps leave to train on.

    Two steps count tokens, so they all run twice. The first time, each item counts as one token.
    """
    settings, context = config.data, Context(sources, config, None)
    require_spaces(sources.corpus, settings.corpus)
    added = set[str]()
    if settings.add:  # Its words get tokens whatever the dose, so that all doses share a tokenizer.
        added = {item for text in context.texts(sources.items[ADDED]) for item in text.split()}
    if tokenizer is None:
        if settings.tokenizer in LEARNED:
            utterances, _ = follow_steps(context)
            tokenizer = learn_tokenizer(context, utterances.text.take(utterances.training))
            dose = utterances.text.take(utterances.source == ADDED)  # It may have been transformed.
            added = {sources.vocabulary[number] for number in dose.flat()}
        else:
            tokenizer = open_tokenizer(settings.tokenizer)
        if settings.new_words:
            tokenizer = tokenizer.with_new_words(new_words(settings))
        tokenizer = tokenizer.covering(added).without_rare_words()
    elif config.init_from:
        lacking = [word for word in new_words(settings) if tokenizer.word_id(word) is None]
        lacking += [
            word for word in sorted(added) if tokenizer.rare in tokenizer.encode([word]).ids
        ]
        if lacking:
            raise UserError(
                f"--init-from brings a tokenizer that has no token for {lacking[0]!r}. List the "
                "new words in data.new_words of the first run too."
            )
    return Context(sources, config, tokenizer)


class Prepared(NamedTuple):
    tokenizer: Tokenizer
    utterances: Sequences  # all the training text, youngest first


def prepare(settings: DataConfig) -> Prepared:
    """For a learner that has a training loop of its own."""
    text = make_text(Config(data=settings))
    return Prepared(text.tokenizer, Sequences.join([s.train.utterances for s in text.stages]))
