"""Make a manifest's table from the names of the files in a folder."""

import re
import warnings
from pathlib import Path, PurePosixPath

import pandas as pd

from .manifest import column_name

_FIELD = re.compile(r"\{(\w+)(:d)?\}|\*")


def list_folder(folder: Path, pattern: str, *, labelled: bool = True) -> pd.DataFrame:
    """Return a row for each path below ``folder`` that fits ``pattern``, in sorted order.

    ``{name}`` takes text and ``{name:d}`` digits into the column ``name``; ``*`` skips text. None
    of them crosses a ``/``. The parts of a name used twice are joined with a hyphen.
    """
    pattern = str(PurePosixPath(pattern.replace("\\", "/")))  # without "./" or a last "/"
    names = [column_name(name) for name, _ in _FIELD.findall(pattern)]
    if "path" in names or (labelled and "label" not in names):
        rule = "needs a {label} field and no {path}" if labelled else "can have no {path}"
        raise ValueError(f"pattern is {pattern!r}, but {rule}")
    depth = "/".join("*" * len(PurePosixPath(pattern).parts))
    paths = sorted(path.relative_to(folder).as_posix() for path in folder.glob(depth))
    paths = [path for path in paths if "/." not in f"/{path}"]
    rows = {path: _fields(path, pattern, names) for path in paths}
    if not any(rows.values()):
        found = [path.relative_to(folder).as_posix() for path in folder.rglob("*.*")]
        raise ValueError(
            f"nothing in {folder} fits the pattern {pattern!r}, which must match the whole path "
            f"below that folder; it holds {sorted(found)[:3] or 'no files'}"
        )
    kinds = {Path(path).suffix.lower() for path, row in rows.items() if row}
    if strays := [p for p, row in rows.items() if not row and Path(p).suffix.lower() in kinds]:
        warnings.warn(
            f"left out {len(strays)} file(s) that do not fit {pattern!r}: {', '.join(strays)}",
            stacklevel=2,
        )
    return pd.DataFrame([row for row in rows.values() if row])


def _fields(path: str, pattern: str, names: list[str]) -> dict[str, str]:
    for flags in (re.NOFLAG, re.IGNORECASE):
        longest, shortest = (re.fullmatch(_regex(pattern, lazy), path, flags) for lazy in ("", "?"))
        if longest and shortest:
            row, other = _named(names, longest), _named(names, shortest)
            if row != other:
                raise ValueError(
                    f"{path} fits {pattern!r} both as {row} and as {other}; "
                    "mark the fields that are digits, as in {take:d}"
                )
            return {"path": path, **row}
    return {}


def _regex(pattern: str, lazy: str) -> str:
    pieces = _FIELD.split(pattern)
    regex = re.escape(pieces[0])
    for name, digits, text in zip(pieces[1::3], pieces[2::3], pieces[3::3], strict=True):
        field = r"\d+" if digits else "[^/]+" if name else "[^/]*"
        regex += f"({field}{lazy}){re.escape(text)}"
    return regex


def _named(names: list[str], match: re.Match[str]) -> dict[str, str]:
    parts: dict[str, list[str]] = {}
    for name, value in zip(names, match.groups(), strict=True):
        if name and value not in parts.setdefault(name, []):
            parts[name].append(value)
    return {name: "-".join(values) for name, values in parts.items()}
