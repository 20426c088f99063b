"""The settings that a user can give a reader, as keywords or in a ``radar.toml``."""

import tomllib
from collections import ChainMap
from collections.abc import Mapping
from dataclasses import fields
from difflib import get_close_matches
from numbers import Real
from pathlib import Path
from typing import Any

from ..files import FilePath, absolute
from ..radars import KINDS

# Keywords, which override a file, in front of radar.toml, which gives what a file lacks.
Settings = ChainMap[str, Any]

FIELDS = {kind: {field.name for field in fields(radar)} for kind, radar in KINDS.items()}
# Settings that say how a file is laid out, as against what the radar did.
LAYOUT = {"kind", "dims", "variable", "frames", "iq_swap", "split"}
_NAMES = sorted(LAYOUT.union(*FIELDS.values()))


def read_toml(path: FilePath) -> dict[str, Any]:
    """Return the settings in a ``radar.toml``."""
    try:
        return checked(tomllib.loads(Path(path).read_text(encoding="utf-8-sig")))
    except ValueError as error:
        raise ValueError(f"{path}: {error}") from error


def nearest_toml(path: Path) -> Path | None:
    """A folder lends its ``radar.toml`` to the recordings below it, as far down as the next one."""
    path = absolute(path)
    return next(filter(Path.is_file, (f / "radar.toml" for f in (path, *path.parents))), None)


def checked(settings: Mapping[str, Any]) -> dict[str, Any]:
    """Return the settings that have a value, refusing any name that no reader knows."""
    result: dict[str, Any] = {}
    for spelling, value in settings.items():
        name = spelling.lower()
        if name not in _NAMES:
            close = get_close_matches(name, _NAMES, n=1)
            hint = f"did you mean {close[0]}? " if close else ""
            raise ValueError(f"{spelling!r} is not a setting; {hint}There are: {', '.join(_NAMES)}")
        if name in result:
            raise ValueError(f"{name} is given twice")
        if value is not None:
            result[name] = _checked_value(name, value)
    return result


def _checked_value(name: str, value: Any) -> Any:
    if name == "kind":
        if str(value).lower() not in KINDS:
            raise ValueError(f'kind is {value!r}, but must be "uwb" or "fmcw"')
        return value.lower()
    if name == "dims":
        if not isinstance(value, list | tuple) or not all(isinstance(dim, str) for dim in value):
            raise ValueError(f'dims is {value!r}, but must be a list such as ["time", "range"]')
        return tuple(dim.strip().lower() for dim in value)
    if name == "variable" and not isinstance(value, str):
        raise ValueError(f"variable is {value!r}, but must be the name of an array in the file")
    is_number = isinstance(value, Real) and not isinstance(value, bool)
    if not is_number and any(name in names for names in FIELDS.values()):
        raise ValueError(f"{name} is {value!r}, but must be a plain number, in SI units")
    return value
