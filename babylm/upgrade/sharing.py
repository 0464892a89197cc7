"""Making an earlier release's tokenizer fit to share.

An earlier release gave a token even to a name that it had heard once. In the clean tokenizer, such
a token keeps its id and its weights, but has lost its letters, so no text can reach it.
"""

import json
from collections import Counter

from babylm.config import Config
from babylm.data.doses import text_heard
from babylm.data.downloads import TERMS
from babylm.data.prepare import new_words
from babylm.data.tokenizer import MIN_COUNT, Tokenizer
from babylm.messages import UserError, notice
from babylm.runs.checkpoint import Checkpoint
from babylm.runs.folder import Run
from babylm.runs.text import find_text
from babylm.runs.trained import Origin
from babylm.upgrade.stems import StemTokenizer, split_word


def nameless(token: str, number: int, config: Config) -> str:
    """A placeholder for the token. It keeps the last letters that model.endings looks at."""
    kept = config.model.endings
    return f"<{number}>{token[len(token) - kept :]}" if len(token) > kept else token


def times_used(old: Checkpoint) -> Counter[int]:
    """How often each token occurs in the run's training text."""
    stages = find_text(Origin.of(old), old.tokenizer).stages
    return Counter(token for s in stages for token in text_heard(s, old.config).flat().tolist())


def clean_stems(saved: Checkpoint, old: StemTokenizer) -> Tokenizer:
    config = saved.config
    heard = Counter(dict.fromkeys(new_words(config.data), MIN_COUNT))
    if "letters" in json.loads(old.json):  # Run folder 2 kept the counts of only some words.
        heard.update({old.decode([token]): count for token, count in times_used(saved).items()})
    else:
        for word, count in old.counts.items():
            heard[split_word(word, old.counts, old.endings, old.whole)[0]] += count
    source = json.loads(old.json) | {"letters": old.letters}
    source["stems"] = [
        stem if heard[stem] >= MIN_COUNT else nameless(stem, n, config)
        for n, stem in enumerate(source["stems"])
    ]
    return StemTokenizer(json.dumps(source)).without_rare_words()


def clean_bpe(old: Checkpoint) -> Tokenizer:
    source, uses = json.loads(old.tokenizer.json), times_used(old)
    vocabulary, kept = source["model"]["vocab"], []
    for merge in reversed(source["model"]["merges"]):
        first, second = merge.split(" ") if isinstance(merge, str) else merge
        token = old.tokenizer.vocabulary[first + second]
        for part in (first, second):  # A token is also used wherever a longer one is made from it.
            uses[old.tokenizer.vocabulary[part]] += uses[token]
        if uses[token] >= MIN_COUNT:
            kept.append(merge)
        elif vocabulary.pop(first + second, None):
            vocabulary[nameless(first + second, token, old.config)] = token
    source["model"]["merges"] = kept[::-1]
    return Tokenizer(json.dumps(source))


def clean_tokenizer(old: Checkpoint) -> Tokenizer:
    if isinstance(old.tokenizer, StemTokenizer):
        return clean_stems(old, old.tokenizer)
    # A published tokenizer hides nothing.
    return old.tokenizer if old.config.data.tokenizer in TERMS else clean_bpe(old)


def tokenizer_to_export(run: Run, stage: int) -> Tokenizer:
    saved = Checkpoint.load(run.stage_path(stage))
    if isinstance(saved.tokenizer, StemTokenizer):
        raise UserError(
            "This run has the stems of a release before 0.4, which the tokenizers library cannot "
            "express. Train it again to export it, or share a clean copy of its checkpoint: "
            f"python -m babylm.upgrade {run.stage_path(stage)} clean.pt"
        )
    cleaned = clean_tokenizer(saved)
    if cleaned.vocabulary != saved.tokenizer.vocabulary:
        notice("This run's tokenizer names some rare words. The export spells those in pieces.")
    return cleaned
