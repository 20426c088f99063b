"""CFAR, range-angle maps, point tables and Dask-backed maps, on simulated input."""

import radardsp as rd

from .angle_errors import scene
from .false_alarms import BURSTS, FMCW, noise


class Cfar:
    params = (["ca", "go", "so", "os"], ["range", None], [1, 64])
    param_names = ("method", "dims", "frames")

    def setup(self, method, dims, frames):
        self.power = rd.range_doppler(noise(FMCW, BURSTS, (frames, 128, 1, 256)))
        self.time_cfar(method, dims, frames)

    def time_cfar(self, method, dims, frames):
        rd.cfar(self.power, method=method, dims=dims)


class Angles:
    def setup(self):
        targets = [(3.0, 1.0, 20, 0), (9.0, -2.0, -35, 10)]
        self.raw = scene("IWR6843ISK", 60e9, (1, 4, 2), targets, (16, 128, 256))
        for run in self.time_fft, self.time_capon, self.time_detections, self.time_dask_maps:
            run()

    def time_fft(self):
        rd.range_angle(self.raw, antennas="IWR6843ISK")

    def time_capon(self):
        rd.range_angle(self.raw, antennas="IWR6843ISK", method="capon")

    def time_detections(self):
        rd.detections(self.raw, antennas="IWR6843ISK")

    def time_dask_maps(self):
        rd.range_doppler(self.raw.chunk(frame=4)).compute()
