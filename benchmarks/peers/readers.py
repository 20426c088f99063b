"""The text readers against the ways that people parse these files today."""

from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd

import radardsp as rd

from .. import vendor_files as write
from .timing import Ratio, interleaved


def ancortek() -> list[Ratio]:
    """A file of 10 MB, with 12-bit samples about mid-scale."""
    with TemporaryDirectory() as folder:
        sweeps = write.counts((6600, 128), top=1200, complex_=True) + 2048 * (1 + 1j)
        path = write.ancortek(Path(folder, "1P01A01R1.dat"), sweeps)

        def peer():
            lines = path.read_text().replace("i", "j").splitlines()
            return np.array([complex(line) for line in lines])[4:].reshape(-1, 128)

        np.testing.assert_array_equal(rd.read(path), peer())
        seconds = interleaved(lambda: rd.read(path), peer, rounds=5)
    return [Ratio("Ancortek text, 10 MB", "complex() line by line", *seconds, target=5)]


def pulson() -> list[Ratio]:
    """The peer gets a file of the scan rows alone, and is told its layout."""
    return [_pulson(128, 480), _pulson(1200, 864), _pulson(10_000, 480)]


def _pulson(count: int, length: int) -> Ratio:
    with TemporaryDirectory() as folder:
        log = write.pulson_log(Path(folder, "log.csv"), write.counts((count, length), top=50_000))
        rows = Path(folder, "rows.csv")
        rows.write_bytes(log.read_bytes().removeprefix(write.PULSON_TITLES.encode()))

        def peer():
            return pd.read_csv(rows, header=None, skipinitialspace=True)

        np.testing.assert_array_equal(rd.read(log), peer().iloc[:, 16:])
        seconds = interleaved(lambda: rd.read(log), peer, rounds=5)
    return Ratio(f"PulsON log, {count:,} x {length}", "pandas.read_csv", *seconds, target=1)


JOBS = {"ancortek": ancortek, "pulson": pulson}
