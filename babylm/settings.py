"""Dotted keys for nested frozen dataclasses: how `--set model.layers=4` reaches its field."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import fields, is_dataclass, replace
from typing import Any, Literal, TypeVar, get_args, get_origin, get_type_hints

from babylm.messages import UserError, suggest

Settings = TypeVar("Settings")
BOOLEANS = {"true": True, "on": True, "yes": True, "1": True}
BOOLEANS |= {"false": False, "off": False, "no": False, "0": False}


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
        changes[key.strip()] = value.strip()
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


def _replace(settings: Any, key: str, value: Any) -> Any:
    name, _, rest = key.partition(".")
    if rest:
        return replace(settings, **{name: _replace(getattr(settings, name), rest, value)})
    return replace(settings, **{name: _convert(value, get_type_hints(type(settings))[name])})


def _convert(value: Any, kind: Any) -> Any:
    """The value as the field's type. The ValueError says what the field takes."""
    options = get_args(kind)
    if type(None) in options:
        return None if str(value).lower() in ("none", "null") else _convert(value, options[0])
    if get_origin(kind) is tuple:
        if isinstance(value, str):
            value = [part.strip(" '\"") for part in value.strip("[]()").split(",") if part.strip()]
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
    if str(value).isdecimal():
        return kind(value)
    try:
        number = float(str(value)[:-1]) * 1e6 if str(value).endswith("M") else float(value)
    except (TypeError, ValueError):
        number = math.nan
    if not math.isfinite(number) or kind(number) != number:
        raise ValueError("a whole number" if kind is int else "a number")
    return kind(number)
