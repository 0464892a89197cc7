"""Training, validation and test text for each stage (Shah, section 3.3).

The split does not depend on the run's seed, so all seeds and orders validate on the same text.
"""

from dataclasses import replace

import numpy as np

from babylm.config import DataConfig, for_stage
from babylm.data.utterances import TEST, VALIDATION, Utterances
from babylm.seeds import generator

_Parts = tuple[np.ndarray, np.ndarray, np.ndarray]  # the indices of train, validation and test


def hold_out(utterances: Utterances, usable: np.ndarray, settings: DataConfig) -> Utterances:
    """Give each its part. Those that are not `usable` are about to be filtered out."""
    usable = usable | settings.chunks
    part, rank = utterances.part.copy(), utterances.rank.copy()
    for stage in np.unique(utterances.stage[usable]).tolist():
        rows = np.flatnonzero(usable & (utterances.stage == stage))
        shuffled_training, validation, test = _split(rows, utterances.transcript, stage, settings)
        rank[shuffled_training] = np.arange(len(shuffled_training))
        part[validation] = VALIDATION
        part[test] = TEST
    return replace(utterances, part=part, rank=rank)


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
