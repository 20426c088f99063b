"""MATLAB files: up to v7 through scipy, and v7.3, which is HDF5, through h5py."""

import math
import struct
import zlib
from pathlib import Path
from typing import Any

import h5py
import numpy as np
from scipy.io import loadmat

from .limits import LARGEST, damage_named, refuse_oversize

_MATRIX, _COMPRESSED = 14, 15
_NUMBERS = {1, 2, 3, 4, 5, 6, 7, 9, 12, 13, 16, 17, 18}
_CONTAINERS = {1, 2, 3, 16, 17}  # cell, struct, object, function and opaque classes
_SPARSE, _COMPLEX = 5, 0x800
_DEFLATE_RATIO = 1100  # the most that zlib can compress


def load(path: Path) -> dict[str, Any]:
    """Return the numeric arrays in MATLAB's axis order, and each struct as lists by field."""
    size = path.stat().st_size
    refuse_oversize(size)
    with damage_named("a MATLAB file"):
        if h5py.is_hdf5(path):
            with h5py.File(path) as file:
                items = {name: item for name, item in file.items() if not name.startswith("#")}
                return {name: _from_hdf5(item, size) for name, item in items.items()}
        _check_file(path.read_bytes())
        return {name: _from_scipy(value) for name, value in loadmat(path).items()}


def _from_scipy(value: Any) -> Any:
    if isinstance(value, np.ndarray) and value.dtype.names:
        return {field: list(value[field].ravel()) for field in value.dtype.names}
    return value


def _from_hdf5(item: Any, size: int) -> Any:
    if isinstance(item, h5py.Group):
        fields = {
            name: _from_hdf5(field, size)
            for name, field in item.items()
            if isinstance(field, h5py.Dataset)
        }
        return {name: v if isinstance(v, list) else [v] for name, v in fields.items()}
    if item.attrs.get("MATLAB_class") in (b"char", b"logical", "char", "logical"):
        return None
    if item.nbytes > min(_DEFLATE_RATIO * size, LARGEST):
        raise ValueError(f"{item.name} claims {item.nbytes:,} bytes in a file of {size:,}")
    # HDF5 writes out of bounds when it converts a damaged type, so only plain ones are read.
    if not h5py.check_ref_dtype(item.dtype) and item.id.get_type() != h5py.h5t.py_create(
        item.dtype
    ):
        raise ValueError(f"{item.name} has a type of number that MATLAB does not write")
    values = np.asarray(item[()])
    if h5py.check_ref_dtype(item.dtype):
        targets = (item.file[reference] for reference in values.ravel())
        return [_from_hdf5(target, size) for target in targets if isinstance(target, h5py.Dataset)]
    if values.dtype.names == ("real", "imag"):
        values = values["real"] + 1j * values["imag"]
    return values.T  # MATLAB stores columns first


def _check_file(data: bytes) -> None:
    """Check the tags first, because scipy trusts them and can crash on a damaged one."""
    order = {b"IM": "<", b"MI": ">"}.get(data[126:128])
    if not order or not data.startswith(b"MATLAB 5"):
        raise ValueError("it has no header of version 5 to 7.3, or it is cut short")
    for kind, body in _elements(memoryview(data)[128:], order):
        if kind == _COMPRESSED:
            inflater = zlib.decompressobj()
            ((kind, body),) = _elements(memoryview(inflater.decompress(body, LARGEST)), order)
        _check_matrix(body, order)


def _check_matrix(data: memoryview, order: str) -> None:
    if not data:
        return
    (_, flags), *parts = _elements(data, order)
    (flags,) = struct.unpack_from(order + "I", flags)
    container = flags & 0xFF in _CONTAINERS
    if not container and flags & 0xFF != _SPARSE and len(parts) != 3 + bool(flags & _COMPLEX):
        raise ValueError("an array does not have the parts that its flags announce")
    if flags & 0xFF == _SPARSE and len(parts) != 5 + bool(flags & _COMPLEX):
        raise ValueError("a sparse array does not have the parts that its flags announce")
    if flags & 0xFF not in (_SPARSE, 17):
        shape = np.frombuffer(parts[0][1], order + "i4").tolist()
        if len(shape) < 2 or min(shape) < 0 or math.prod(shape) > len(data):
            raise ValueError(f"an array claims the shape {shape} in {len(data):,} bytes")
    for kind, body in parts:
        if kind == _MATRIX and container:
            _check_matrix(body, order)
        elif kind not in _NUMBERS:
            raise ValueError(f"an array holds the unknown data type {kind}")


def _elements(data: memoryview, order: str) -> list[tuple[int, memoryview]]:
    elements, at = [], 0
    while at < len(data):
        kind, size = struct.unpack_from(order + "II", data, at)
        if kind >> 16:  # up to four bytes, packed into the tag
            elements.append((kind & 0xFFFF, data[at + 4 : at + 4 + (kind >> 16)]))
            at += 8
            continue
        if size > len(data) - at - 8:
            raise ValueError(
                f"an element claims {size:,} bytes where {len(data) - at - 8:,} remain"
            )
        elements.append((kind, data[at + 8 : at + 8 + size]))
        at += 8 + size + (0 if kind == _COMPRESSED else -size % 8)
    return elements
