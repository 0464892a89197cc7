"""How often, from what age, and in which utterances a child hears a pattern."""

from typing import Any

import numpy as np

from babylm.config import Config
from babylm.data.corpus import read_speech
from babylm.data.prepare import prepare
from babylm.data.select import Selection, select
from babylm.data.sequences import positions
from babylm.data.speech import compile_pattern
from babylm.data.stages import make_stages

_EXAMPLES = 10


def search(config: Config, pattern: str, as_trained: bool = False) -> dict[str, Any]:
    """In all that is selected, or if `as_trained` in only what the run would train on.

    `per_million_words` is of matching utterances. The examples are spread from first to last.
    """
    compile_pattern(pattern)
    if as_trained:
        chosen, rows, stage = _training_rows(config)
    else:
        chosen = select(read_speech(config.data), config.data)
        rows, stage = chosen.rows, chosen.stage
    speech = chosen.speech
    matches = speech.matches(rows, pattern)
    words = np.bincount(stage, speech.words[rows])
    counts = np.bincount(stage[matches], minlength=len(words))
    ages = chosen.months[speech.transcript[rows[matches]]]
    spread = np.unique(np.linspace(0, len(ages) - 1, min(len(ages), _EXAMPLES)).round().astype(int))
    return {
        "stages": [
            {
                "stage": n,
                "utterances": int(counts[n]),
                "per_million_words": 1e6 * counts[n] / words[n],
            }
            for n in np.flatnonzero(words).tolist()
        ],
        "first_age_months": float(np.nanmin(ages)) if np.isfinite(ages).any() else None,
        "examples": list(speech.texts(rows[matches][spread])),
    }


def _training_rows(config: Config) -> tuple[Selection, np.ndarray, np.ndarray]:
    data = prepare(config.data)
    places, numbers = [], []
    for stage in make_stages(data, config)[0]:
        text = stage.train.sequences  # a chunk stands for the sentences that start in it
        first, after = (
            np.searchsorted(data.utterances.starts, x) for x in (text.starts, text.ends)
        )
        places.append(np.repeat(first, after - first) + positions(after - first))
        numbers.append(np.full(len(places[-1]), stage.number))
    return data.selection, data.selection.rows[np.concatenate(places)], np.concatenate(numbers)
