"""How often, from what age, and in which utterances a child hears a pattern."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from babylm.config import Config, DataConfig
from babylm.data.corpus import read_speech
from babylm.data.order import reorder
from babylm.data.patterns import check_pattern
from babylm.data.prepare import with_tokenizer
from babylm.data.select import Selection, select
from babylm.data.sequences import Sequences
from babylm.data.sources import CORPUS, Sources
from babylm.data.steps import follow_steps
from babylm.data.utterances import TRAIN

_EXAMPLES = 10


def search(corpus: str | Path, pattern: str, column: str = "text") -> list[str]:
    """The distinct utterances that match, in the normal form, as they are first heard."""
    config = Config(data=DataConfig(str(corpus), match_in=column))
    return list(search_by_age(config, pattern)["utterances"])


def search_by_age(config: Config, pattern: str, as_trained: bool = False) -> dict[str, Any]:
    """In all that is selected, or if `as_trained` in only what the run would train on.

    `per_million_words` is of matching utterances. The examples are spread from first to last.
    """
    column = config.data.match_in
    check_pattern(pattern, column)
    if as_trained:
        chosen, rows, stage = _training_rows(config)
    else:
        chosen = select(read_speech(config.data), config.data)
        rows, stage = chosen.rows, chosen.stage
    speech = chosen.speech
    matches = speech.matches(rows, pattern, column)
    words = np.bincount(stage, speech.words[rows])
    counts = np.bincount(stage[matches], minlength=len(words))
    ages = chosen.months[speech.transcript[rows[matches]]]
    spread = np.unique(np.linspace(0, len(ages) - 1, min(len(ages), _EXAMPLES)).round().astype(int))
    examples = rows[matches][spread]
    found = {
        "stages": [
            {
                "stage": n,
                "utterances": int(counts[n]),
                "per_million_words": 1e6 * counts[n] / words[n],
            }
            for n in np.flatnonzero(words).tolist()
        ],
        "first_age_months": float(np.nanmin(ages)) if np.isfinite(ages).any() else None,
        "examples": list(speech.texts(examples)),
        "utterances": list(dict.fromkeys(speech.texts(rows[matches]))),
    }
    if column != "text":
        found["matched_in"] = list(speech.column(column, examples))
    return found


def _training_rows(config: Config) -> tuple[Selection, np.ndarray, np.ndarray]:
    """The rows of the first corpus that the run trains on, and the stage in which it hears each."""
    sources = Sources(config.data)
    utterances, _ = follow_steps(with_tokenizer(sources, config, None))
    utterances = utterances.take(utterances.part == TRAIN)
    by_stage = utterances.training_by_stage()
    # Each row becomes a sequence of one number, so that `reorder` moves it as it moves the text.
    numbers = Sequences.end_to_end(np.arange(len(utterances)), 1 + np.arange(len(utterances)))
    stages = reorder(
        [numbers.take(rows) for rows in by_stage.values()], config.data.order, config.seed
    )
    heard = utterances.take(np.concatenate([stage.flat() for stage in stages]))
    stage = np.repeat(list(by_stage), [len(stage) for stage in stages])
    own = heard.source == CORPUS
    selection = replace(sources.corpus, speech=read_speech(config.data))  # This one has the tier.
    return selection, selection.rows[heard.index[own]], stage[own]
