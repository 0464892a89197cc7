"""The controls for age: lay all training text in one line, and cut it at the same sizes."""

import numpy as np

from babylm.data.sequences import Sequences
from babylm.seeds import generator


def reorder(stages: list[Sequences], order: str, seed: int) -> list[Sequences]:
    if order == "age":
        return stages
    line = Sequences.join(stages)
    shuffled = order == "shuffled"
    places = (
        generator(seed, "line").permutation(len(line)) if shuffled else np.arange(len(line))[::-1]
    )
    cuts = np.cumsum([len(stage) for stage in stages])[:-1]
    return [line.take(piece) for piece in np.split(places, cuts)]
