import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np

import radardsp
from benchmarks import vendor_files as write

JOB = """
import sys, radardsp as rd
from radardsp.dsp import doppler, kernels, tiles
from radardsp.readers import numbers
assert rd.__file__.startswith(sys.argv[1])
maps = rd.maps(rd.read(sys.argv[2]))
assert abs(maps["doppler_time"].sum("time").idxmax() + 3.23) < 0.1  # an eighth of a turn a sweep
assert abs(maps["range_time"].sum("time").idxmax() - 1.5) < 0.01
compiled = [item for module in (doppler, kernels, tiles, numbers) for item in vars(module).values()]
assert {item.stats.cache_path for item in compiled if hasattr(item, "py_func")} == {None}
"""


def test_kernels_run_uncached_where_nothing_is_writable(tmp_path):
    """A file stands where each cache folder would go, which stops root as well."""
    package = tmp_path / "site/radardsp"
    shutil.copytree(radardsp.__path__[0], package, ignore=shutil.ignore_patterns("__pycache__"))
    for folder in {path.parent for path in package.rglob("*.py")}:
        (folder / "__pycache__").touch()
    (home := tmp_path / "home").touch()
    sweeps = 1000 * np.exp(2j * np.pi * (np.arange(16) / 4 - np.arange(64)[:, None] / 8))
    recording = write.ancortek(tmp_path / "a.dat", sweeps)
    environment = {name: value for name, value in os.environ.items() if "CACHE" not in name}
    environment |= {"HOME": str(home), "PYTHONPATH": str(package.parent), "NUMBA_OPT": "0"}
    command = [sys.executable, "-c", JOB, str(package), str(recording)]
    subprocess.run(command, env=environment, cwd=package.parent, check=True)
    assert not list(Path(tmp_path).rglob("*.nbi"))
