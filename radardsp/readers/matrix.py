"""Bare matrices, which hold samples and nothing about the radar."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from ..frames import from_array
from ..radars import KINDS
from .limits import refuse_oversize
from .npy import NpyFile, check_size
from .recording import Recording, frames_on_disk
from .settings import FIELDS

_SIGNS = {
    "uwb": {"range", *FIELDS["uwb"] - FIELDS["fmcw"]},
    "fmcw": {"fast_time", *FIELDS["fmcw"] - FIELDS["uwb"]},
}
_FAST = {"uwb": "range", "fmcw": "fast_time"}


class UnknownLayout(ValueError):
    """A matrix whose axes cannot be named, with what ``radardsp info`` can still say of it."""

    def __init__(self, message: str, facts: Mapping[str, str] | None = None) -> None:
        super().__init__(message)
        self.facts = facts or {}


def choose(variables: Mapping[str, Any], settings: Mapping[str, Any]) -> np.ndarray:
    """Return the array that ``variable`` names, or else the only matrix among the variables."""
    matrices = {
        name: value
        for name, value in variables.items()
        if isinstance(value, np.ndarray) and value.dtype.kind in "iufc" and value.ndim >= 2
    }
    listed = {name: value for name, value in matrices.items() if value.squeeze().ndim >= 2}
    name = settings.get("variable", next(iter(listed)) if len(listed) == 1 else None)
    if name in matrices:
        return matrices[name]
    if not listed:
        raise ValueError("it holds no matrix of numbers")
    choices = ", ".join(f"{name} {value.shape}" for name, value in listed.items())
    wrong = f"it has no matrix {name!r}" if name else "it holds several matrices"
    raise ValueError(f"{wrong}; give variable=... as one of {choices}")


def parse(name: str, array: np.ndarray | NpyFile, settings: Mapping[str, Any]) -> Recording:
    """Name the axes of an array, in memory or on disk, as the settings say."""
    live = "live" in settings
    if live and isinstance(array, NpyFile) and array.row_bytes and not array.fortran_order:
        array = replace(array, shape=(array.bytes_held // array.row_bytes, *array.shape[1:]))
    if array.dtype.kind not in "iufc" or len(array.shape) < 2 or 0 in array.shape:
        raise ValueError(f"it holds {array.dtype} of shape {array.shape}, not a matrix of numbers")
    if isinstance(array, NpyFile) and (array.fortran_order or not live):
        check_size(array.shape, array.dtype, array.bytes_held)

    def rows(start: int, stop: int) -> np.ndarray:
        return array.rows(start, stop) if isinstance(array, NpyFile) else array[start:stop]

    kind, dims = _layout(settings, rows(0, min(256, array.shape[0])))
    if not (kind and dims):
        missing = " and ".join(
            name for name, got in {"kind": kind, "dims": dims}.items() if not got
        )
        facts = {"format": name, "shape": f"{array.shape}, {array.dtype}"}
        raise UnknownLayout(
            f"a bare matrix of shape {array.shape} needs {missing}, and its radar's settings; give "
            'them as rd.read(path, kind="uwb", dims=("time", "range"), prf=..., ...) '
            "or in a radar.toml, beside the file or named by config= (--config)",
            facts | {"unknown settings": f"{missing}, then the radar's"},
        )
    if len(dims) != len(array.shape):
        raise ValueError(f"dims is {dims}, but must name each axis of shape {array.shape} once")
    radar = KINDS[kind](**dict.fromkeys(FIELDS[kind]))

    def decode(start: int, stop: int) -> np.ndarray:
        if live:
            with np.errstate(over="ignore"):
                return np.array(
                    rows(start, stop), "c8" if array.dtype.kind == "c" else "f4", order="C"
                )
        return np.array(from_array(rows(start, stop), radar, dims=dims).values, order="C")

    lazy = isinstance(array, NpyFile) and not array.fortran_order and dims[0] in ("time", "frame")
    if isinstance(array, NpyFile) and not lazy:
        refuse_oversize(array.bytes_held)
    return Recording(name, kind, frames_on_disk(dims, array.shape, decode, lazy=lazy, live=live))


def _layout(
    settings: Mapping[str, Any], first_rows: np.ndarray
) -> tuple[str | None, tuple[str, ...] | None]:
    dims = settings.get("dims")
    kinds = [kind for kind, signs in _SIGNS.items() if signs & {*settings, *(dims or ())}]
    kind = settings.get("kind", kinds[0] if kinds else None)
    if kind and not dims and _rows_are_frames(first_rows):
        dims = ("time", _FAST[kind])
    return kind, dims


def _rows_are_frames(matrix: np.ndarray) -> bool:
    """A room's still echoes repeat from frame to frame, and so show which axis is time."""
    if matrix.ndim != 2 or min(matrix.shape) < 8:
        return False
    part = np.nan_to_num(matrix[:, :4096].astype(complex), posinf=0, neginf=0)
    still, flat = (np.var(part.mean(axis)) for axis in (0, 1))
    # One broad moving echo in baseband looks much the same transposed, so it needs more proof.
    share = 0.9 if np.iscomplexobj(matrix) else 0.4
    return bool(still > share * np.var(part) and still > 100 * flat)
