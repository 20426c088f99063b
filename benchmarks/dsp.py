"""The signal-processing kernels, the maps, their peak memory and start-up, on simulated input."""

import tempfile

import numpy as np

import radardsp as rd
from radardsp.dsp import doppler, kernels
from radardsp.dsp.ranging import hann

from .inputs import dca1000_words, rf_recordings, write_dca1000
from .peers.dsp import FIRST_MAP


def _noise(*shape):
    return np.random.default_rng(0).standard_normal((*shape, 2), np.float32).view("c8")[..., 0]


class Kernels:
    """A power of two runs on tiles, and any other length through the FFT library."""

    params = ([64, 250, 256],)
    param_names = ("length",)

    def setup(self, n):
        self.complex, self.out = _noise(4 * n, n), np.empty((4 * n, n), "c8")
        self.real, self.half = self.complex.real.copy(), np.empty((4 * n, n // 2), "c8")
        self.slots = np.arange(4 * n)
        self.maps = np.empty((1, n, n), "f4"), np.empty((1, n), "f4"), np.empty((1, n), "f4")
        for name in dir(self):
            if name.startswith("time_"):
                getattr(self, name)(n)

    def time_complex_beat_profiles(self, n):
        kernels.complex_beat_profiles(self.complex, hann(n), 0, self.out)

    def time_real_beat_profiles(self, n):
        kernels.real_beat_profiles(self.real, hann(n), 0, self.half)

    def time_rf_profiles(self, n):
        kernels.rf_profiles(self.real, n, 2, self.complex[0, : n // 2], 0, self.half)

    def time_highpass(self, n):
        kernels.highpass(self.real.copy(), self.slots, 24)

    def time_bridge(self, n):
        kernels.bridge(self.complex.copy(), self.slots % 50 != 7, 4, 8)

    def time_pulse_power(self, n):
        kernels.pulse_power(self.complex.reshape(n, 4, n), self.maps[0][0])

    def time_doppler_power(self, n):
        profiles = self.complex.reshape(n, 4, n)
        doppler.doppler_power(profiles, self.slots[:1], hann(n), True, *self.maps)


class Maps:
    params = (["rf", "baseband", "continuous", "bursts", "one frame"], ["auto", "mti", "mean"])
    param_names = ("radar", "clutter")

    def setup(self, radar, clutter):
        fmcw = rd.FMCW(
            start_frequency=60e9, slope=30e12, sample_rate=5e6, chirp_period=5e-4, frame_period=0.1
        )
        uwb = rd.UWB(carrier_frequency=7.29e9, sample_rate=2.916e9, prf=25.0)
        bursts = "frame", "chirp", "rx", "fast_time"
        self.raw = {
            "rf": lambda: rf_recordings(2),
            "baseband": lambda: rd.from_array(
                _noise(9, 625, 70), uwb, dims=("sample", "time", "range")
            ),
            "continuous": lambda: rd.from_array(
                _noise(10000, 128), fmcw, dims=("time", "fast_time")
            ),
            "bursts": lambda: rd.from_array(_noise(40, 99, 3, 200), fmcw, dims=bursts),
            "one frame": lambda: rd.from_array(_noise(1, 32, 4, 64), fmcw, dims=bursts),
        }[radar]()
        self.time_maps(radar, clutter)

    def time_maps(self, radar, clutter):
        rd.maps(self.raw, clutter=clutter)


class Dca1000:
    """A 100 MB capture, which would be 200 MB if it were decoded whole."""

    params = ([2, 4],)
    param_names = ("lanes",)

    def setup(self, lanes):
        self.folder = tempfile.TemporaryDirectory()
        self.path = write_dca1000(self.folder.name, dca1000_words(4), repeats=16, lanes=lanes)
        # The words are in two-lane order, so read as four lanes their spectrum says nothing.
        self.settings = {"iq_swap": False} if lanes == 4 else {}
        rd.maps(self.time_open(lanes)[:1])

    def teardown(self, lanes):
        self.folder.cleanup()

    def time_open(self, lanes):
        return rd.read(self.path, **self.settings)

    def time_decode(self, lanes):
        self.time_open(lanes).load()

    def time_maps(self, lanes):
        rd.maps(self.time_open(lanes))

    def peakmem_maps(self, lanes):
        self.time_maps(lanes)


def timeraw_import():
    return "import radardsp"


def timeraw_first_map():
    return FIRST_MAP
