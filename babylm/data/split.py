"""Training, validation and test text for each stage (Shah, section 3.3).

The split does not depend on the run's seed, so all seeds and orders validate on the same text.
"""

import numpy as np

from babylm.config import DataConfig, for_stage
from babylm.messages import UserError
from babylm.seeds import generator

_Parts = tuple[np.ndarray, np.ndarray, np.ndarray]  # the indices of train, validation and test


def split_stages(
    usable: np.ndarray, stage: np.ndarray, transcript: np.ndarray, settings: DataConfig
) -> dict[int, _Parts]:
    """Each array has a value per utterance."""
    if not usable.any():
        raise UserError(
            "No utterance fits between data.min_items and model.max_tokens. "
            "For running text, use --format prose."
        )
    numbers = np.flatnonzero(np.bincount(stage[usable])).tolist()
    return {
        n: _split(np.flatnonzero(usable & (stage == n)), transcript, n, settings) for n in numbers
    }


def _split(indices: np.ndarray, transcript: np.ndarray, stage: int, settings: DataConfig) -> _Parts:
    """Train, validation and test. Whole transcripts are held out, if there are enough of them.

    Training transcripts come back shuffled, so that any prefix of them is a fair subset.
    """
    test_share = settings.test_fraction
    validation_share = 1 - for_stage(settings.train_fractions, stage) - test_share
    names, unit = np.unique(transcript[indices], return_inverse=True)
    if len(names) >= (3 if test_share else 2):
        rank = generator("split", stage).permutation(len(names))[unit]
    else:
        rank = np.arange(len(indices))  # give up the last lines
    units = int(rank.max()) + 1
    test = min(max(1, round(test_share * units)), max(0, units - 2)) if test_share else 0
    validation = min(max(1, round(validation_share * units)), units - 1 - test)
    train = units - validation - test
    shuffled = indices[np.argsort(rank, kind="stable")]
    return (
        shuffled[: np.count_nonzero(rank < train)],
        indices[(rank >= train) & (rank < train + validation)],
        indices[rank >= train + validation],
    )
