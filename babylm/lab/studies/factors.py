"""`--vary KEY VALUE...`: a condition for each value, or for each combination of several keys'."""

import re
from collections.abc import Mapping, Sequence
from itertools import count, product
from pathlib import Path
from typing import Any

from babylm.config import Config
from babylm.messages import UserError
from babylm.settings import flatten, override
from babylm.training.start import PATHS, absolute_path

Factors = dict[str, list[Any]]  # each key's values, of which the first is the reference


def typed_factors(vary: Mapping[str, Sequence[Any]]) -> Factors:
    """Each value as its setting holds it, so that 10 and "10" are one value."""
    factors = {}
    for key, values in vary.items():
        typed = [flatten(override(Config(), {key: value}))[key] for value in values]
        if key in PATHS:
            typed = [value and absolute_path(value) for value in typed]
        factors[key] = [list(value) if isinstance(value, tuple) else value for value in typed]
        if not typed or len(set(map(repr, typed))) < len(typed):
            raise UserError(f"--vary {key} needs its values, and each of them only once.")
    return factors


def crossed(factors: Factors) -> list[dict[str, Any]]:
    """The settings of each combination."""
    combinations = product(*factors.values()) if factors else []
    return [dict(zip(factors, values, strict=True)) for values in combinations]


def condition_name(settings: Mapping[str, Any], taken: Sequence[str]) -> str:
    """`add_count-10_kind-lstm`, which must also do as a folder's name."""
    parts = (f"{key.rpartition('.')[2]}-{label_of(key, value)}" for key, value in settings.items())
    name = re.sub(r"[^\w.+-]+", "+", "_".join(parts))
    name = re.sub(r"\.(?=\D|$)", "_", name[:56])
    names = [name, *(f"{name}-{number}" for number in range(2, len(taken) + 3))]
    return next(n for n in names if n.lower() not in map(str.lower, taken))


def label_of(key: str, value: Any, among: Sequence[Any] = ()) -> str:
    """A file goes by its name, unless another of the values has that name too."""
    if isinstance(value, list):
        return ",".join(label_of(key, part) for part in value)
    if isinstance(value, float):
        return f"{value:.12g}"
    if value is None or isinstance(value, bool):
        return str(value).lower()
    if key not in PATHS:
        return str(value)
    others = [Path(other).parts for other in among if other and other != value]
    parts = Path(value).parts
    needed = next(n for n in count(1) if all(other[-n:] != parts[-n:] for other in others))
    return "/".join(parts[-needed:])


def as_number(value: Any) -> float | None:
    """A setting that takes a list, such as data.mix_share, is a number if it is given only one."""
    if isinstance(value, list) and len(value) == 1:
        value = value[0]
    return value if isinstance(value, int | float) and not isinstance(value, bool) else None


def is_numeric(values: Sequence[Any]) -> bool:
    return all(as_number(value) is not None for value in values)
