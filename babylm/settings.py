"""Dotted keys for nested frozen dataclasses: how `--set model.layers=4` reaches its field."""

import math
import re
from collections.abc import Iterable, Mapping
from dataclasses import fields, is_dataclass, replace
from functools import cache
from numbers import Integral
from typing import Any, Literal, TypeVar, get_args, get_origin, get_type_hints

from babylm.messages import UserError, require_text, suggest

PATHS = ("data.corpus", "data.tokenizer", "data.add", "data.mix", "init_from")  # may name files
PATTERNS = ("data.remove", "data.remove_matched")  # Each may be @FILE, a list of utterances.
Settings = TypeVar("Settings")
BOOLEANS = {"true": True, "on": True, "yes": True, "1": True}
BOOLEANS |= {"false": False, "off": False, "no": False, "0": False}


def require_count(name: str, value: Any, lowest: int) -> None:
    if value is not None and (not isinstance(value, Integral) or int(value) < lowest):
        raise UserError(f"{name} is {value!r}. Give a whole number from {lowest}.")


def flatten(settings: Any) -> dict[str, Any]:
    """{"model.layers": 8, ...} from nested dataclasses or dictionaries."""
    if is_dataclass(settings):
        settings = {field.name: getattr(settings, field.name) for field in fields(settings)}
    flat: dict[str, Any] = {}
    for name, value in settings.items():
        if is_dataclass(value) or isinstance(value, dict):
            flat |= {f"{name}.{key}": inner for key, inner in flatten(value).items()}
        else:
            flat[name] = value
    return flat


def parse_assignments(assignments: Iterable[str]) -> dict[str, str]:
    changes = {}
    for assignment in assignments:
        key, equals, value = assignment.partition("=")
        if not equals:
            raise UserError(f"--set takes KEY=VALUE, not {assignment!r}.")
        require_text(assignment)
        # In a pattern, a space at either end counts.
        changes[key.strip()] = value if key.strip() in PATTERNS else value.strip()
    return changes


def override(settings: Settings, changes: Mapping[str, Any]) -> Settings:
    """A copy with some fields changed. A value may be text, as on the command line."""
    known = flatten(settings)
    for key, value in changes.items():
        if key not in known:
            raise UserError(f"There is no setting {key!r}. {suggest(key, known)}")
        try:
            settings = _replace(settings, key, value)
        except ValueError as error:
            raise UserError(f"{key} cannot be {value!r}: it takes {error}.") from None
    return settings


_types_of: Any = cache(get_type_hints)


def _replace(settings: Any, key: str, value: Any) -> Any:
    name, _, rest = key.partition(".")
    if rest:
        return replace(settings, **{name: _replace(getattr(settings, name), rest, value)})
    if f"data.{name}" in PATTERNS and value == "none":  # It is a word. To unset one, use null.
        return replace(settings, **{name: value})
    return replace(settings, **{name: _convert(value, _types_of(type(settings))[name])})


def _convert(value: Any, kind: Any) -> Any:
    """The value as the field's type. The ValueError says what the field takes."""
    options = get_args(kind)
    if type(None) in options:
        return None if str(value).lower() in ("none", "null") else _convert(value, options[0])
    if get_origin(kind) is tuple:
        if isinstance(value, str):
            grouped = options[0] is float and re.fullmatch(r"[1-9]\d?,\d{3}", value)  # 10,500
            if grouped or (options[0] is not str and re.search(r",0\d", value)):
                raise ValueError(
                    "numbers with commas only between them: 1000 or 0.05 for one, [1, 500] for two"
                )
            if value[:1] + value[-1:] in ("[]", "()"):
                value = value[1:-1]
            value = [part.strip(" '\"") for part in value.split(",") if part.strip()]
        parts = value if isinstance(value, list | tuple) else [value]
        return tuple(_convert(part, options[0]) for part in parts)
    if get_origin(kind) is Literal:
        if value not in options:
            raise ValueError(" or ".join(options))
        return value
    if kind is bool:
        if str(value).lower() not in BOOLEANS:
            raise ValueError("true or false")
        return BOOLEANS[str(value).lower()]
    return str(value) if kind is str else _number(value, kind)


def _number(value: Any, kind: type) -> int | float:
    if str(value).isdecimal() and len(str(value)) < 100:
        return kind(value)
    try:
        number = float(str(value)[:-1]) * 1e6 if str(value).endswith("M") else float(value)
    except (TypeError, ValueError):
        number = math.nan
    if not math.isfinite(number) or kind(number) != number:
        raise ValueError("a whole number" if kind is int else "a number")
    return kind(number)
