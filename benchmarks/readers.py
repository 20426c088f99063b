"""Reading about 10 MB of each format into memory. TI captures have their own benchmarks."""

from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from scipy.io import savemat

import radardsp as rd

from . import vendor_files as write
from .vendor_files import counts

MATRICES = "npy", "npz", "mat", "mat_v73", "text"
BARE = {"kind": "uwb", "dims": ("time", "range")}


def _matrix(save, name, rows=3000):
    def make(folder):
        save(folder / name, counts((rows, 400)).astype(float))
        return folder / name

    return make


def _save_frames(path, matrix):
    radar = rd.UWB(carrier_frequency=7.29e9, sample_rate=23.328e9, prf=25.0)
    rd.save(rd.from_array(matrix, radar, dims=BARE["dims"]), path)


FORMATS = {
    "ancortek": lambda at: write.ancortek(at / "a.dat", counts((6600, 128), complex_=True)),
    "pulson_log": lambda at: write.pulson_log(at / "a.csv", counts((1500, 864), top=50_000)),
    "pulson_structs": lambda at: write.pulson_structs(at / "a.mat", counts((1500, 864))),
    "xethru": lambda at: write.xethru(at, counts((7000, 180), complex_=True)),
    "infineon": lambda at: write.infineon(at, (counts((400, 3, 64, 64)) + 2048).astype("u2")),
    "sc1220": lambda at: write.sc1220(at / "a.txt", counts((200, 10, 4, 128), complex_=True)),
    "npy": _matrix(np.save, "a.npy"),
    "npz": _matrix(np.savez, "a.npz"),
    "mat": _matrix(lambda path, matrix: savemat(path, {"m": matrix}), "a.mat"),
    "mat_v73": _matrix(lambda path, matrix: write.matlab_v73(path, {"m": matrix}), "a.mat"),
    "text": _matrix(lambda path, matrix: np.savetxt(path, matrix, "%.2f", ","), "a.csv"),
    "netcdf": _matrix(_save_frames, "a.nc", rows=6000),
}


class Read:
    params = tuple(FORMATS)
    param_names = ("format",)

    def setup(self, name):
        self.folder = TemporaryDirectory()
        self.path = FORMATS[name](Path(self.folder.name))
        self.time_read(name)

    def teardown(self, name):
        self.folder.cleanup()

    def time_read(self, name):
        rd.read(self.path, **(BARE if name in MATRICES else {})).load()
