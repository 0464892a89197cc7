"""Every random choice is seeded by where it is made, such as (seed, stage, step, "masked").

No generator lives longer than a step. So a checkpoint holds no random state, and adding an
objective leaves the other objectives' batches as they were.
"""

import hashlib

import numpy as np


def derive_seed(*place: int | str) -> int:
    digest = hashlib.sha256("/".join(map(str, place)).encode()).digest()
    return int.from_bytes(digest[:8], "little") >> 1


def generator(*place: int | str) -> np.random.Generator:
    return np.random.default_rng(derive_seed(*place))
