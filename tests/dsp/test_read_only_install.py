import os
import shutil
import subprocess
import sys
from pathlib import Path

import radardsp
from benchmarks import vendor_files as write

JOB = """
import sys, radardsp as rd
from radardsp.dsp import kernels
from radardsp.readers import numbers
assert rd.__file__.startswith(sys.argv[1])
assert rd.read(sys.argv[2]).shape == (4, 16)
compiled = [item for module in (kernels, numbers) for item in vars(module).values()]
assert {item.stats.cache_path for item in compiled if hasattr(item, "py_func")} == {None}
"""


def test_kernels_run_uncached_where_nothing_is_writable(tmp_path):
    """A file stands where each cache folder would go, which stops root as well."""
    package = tmp_path / "site/radardsp"
    shutil.copytree(radardsp.__path__[0], package, ignore=shutil.ignore_patterns("__pycache__"))
    for folder in {path.parent for path in package.rglob("*.py")}:
        (folder / "__pycache__").touch()
    (home := tmp_path / "home").touch()
    recording = write.ancortek(tmp_path / "a.dat", write.counts((4, 16), complex_=True))
    environment = {name: value for name, value in os.environ.items() if "CACHE" not in name}
    environment |= {"HOME": str(home), "PYTHONPATH": str(package.parent), "NUMBA_OPT": "0"}
    command = [sys.executable, "-c", JOB, str(package), str(recording)]
    subprocess.run(command, env=environment, cwd=package.parent, check=True)
    assert not list(Path(tmp_path).rglob("*.nbi"))
