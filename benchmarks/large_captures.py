"""Time and peak memory from a DCA1000 file of 200 MB and of 2 GB to its three maps.

Run ``python -m benchmarks.large_captures``. The files are simulated, and lie in the page cache.
"""

import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from tempfile import TemporaryDirectory

import radardsp as rd

from .inputs import dca1000_words, write_dca1000
from .memory import peak_bytes


def measure(repeats):
    with TemporaryDirectory() as folder:
        path = write_dca1000(folder, dca1000_words(4), repeats)
        rd.maps(rd.read(path)[:1])
        before, began = peak_bytes(), time.perf_counter()
        result = sum(power.nbytes for power in rd.maps(rd.read(path)).values())
        return (
            f"{path.stat().st_size / 1e6:.0f} MB in {time.perf_counter() - began:.2f} s; peak "
            f"{peak_bytes() / 1e6:.0f} MB, from {before / 1e6:.0f} MB, "
            f"with a result of {result / 1e6:.0f} MB"
        )


if __name__ == "__main__":
    for count in 32, 320:
        with ProcessPoolExecutor(1, get_context("spawn")) as fresh:  # for its own peak of memory
            print(fresh.submit(measure, count).result())
