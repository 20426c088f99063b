"""NumPy's own files, read without pickle and without trusting their headers."""

import math
import zipfile
from dataclasses import dataclass
from pathlib import Path
from typing import IO

import numpy as np

from .limits import damage_named, refuse_oversize


@dataclass(frozen=True)
class NpyFile:
    """An array that stays on disk until some of its rows are asked for."""

    path: Path
    shape: tuple[int, ...]
    fortran_order: bool
    dtype: np.dtype
    offset: int

    @property
    def row_bytes(self) -> int:
        return math.prod(self.shape[1:]) * self.dtype.itemsize

    @property
    def bytes_held(self) -> int:
        return self.path.stat().st_size - self.offset

    def rows(self, start: int, stop: int) -> np.ndarray:
        """Return a view of the file, which leaves memory when it is dropped."""
        if self.fortran_order:
            return np.asarray(np.load(self.path, mmap_mode="r")[start:stop])
        offset, shape = self.offset + start * self.row_bytes, (stop - start, *self.shape[1:])
        return np.asarray(np.memmap(self.path, self.dtype, "r", offset, shape))


def open_npy(path: Path) -> NpyFile:
    """Read only the header."""
    with path.open("rb") as file, damage_named("a .npy file"):
        return NpyFile(path.absolute(), *_header(file), file.tell())


def load_npz(path: Path) -> dict[str, np.ndarray]:
    """Return an archive's numeric arrays."""
    arrays = {}
    with damage_named("a .npz file"), zipfile.ZipFile(path) as archive:
        refuse_oversize(sum(member.file_size for member in archive.infolist()))
        for member in archive.infolist():
            with archive.open(member) as file:
                shape, _, dtype = _header(file)
                if dtype.kind in "iufc":
                    check_size(shape, dtype, member.file_size - file.tell())
                    file.seek(0)
                    arrays[member.filename.removesuffix(".npy")] = np.lib.format.read_array(file)
    return arrays


def check_size(shape: tuple[int, ...], dtype: np.dtype, held: int) -> None:
    """Refuse a header that does not describe the bytes after it."""
    if (claimed := math.prod(shape) * dtype.itemsize) != held:
        raise ValueError(
            f"the header claims {dtype} of shape {shape}, or {claimed:,} bytes, "
            f"but {held:,} follow it"
        )


def _header(file: IO[bytes]) -> tuple[tuple[int, ...], bool, np.dtype]:
    npy = np.lib.format
    first_version = npy.read_magic(file) == (1, 0)
    header = (npy.read_array_header_1_0 if first_version else npy.read_array_header_2_0)(file)
    if min(header[0], default=0) < 0:
        raise ValueError(f"its shape is {header[0]}")
    return header
