"""Breathing and micro-motion: a minute of a slow radar, of a fast one, and of many antennas."""

import xarray as xr

import radardsp as rd


class Breathing:
    params = (["uwb", "fmcw", "12 antennas"],)
    param_names = ("radar",)

    def setup(self, radar):
        if radar == "12 antennas":
            self.raw = xr.concat([rd.simulate.bedside("lying", duration=60.0)] * 12, "rx")
        else:
            self.raw = rd.simulate.breather(2.0, radar=radar, duration=60.0)
        rd.micro_motion(self.raw)  # compiles the kernels

    def time_breathing(self, radar):
        rd.breathing(self.raw)

    def time_micro_motion(self, radar):
        rd.micro_motion(self.raw)


class Bedside:
    def setup(self):
        rd.simulate.bedside_study(subjects=1, takes=1, progress=False)

    def time_study_of_20(self):
        rd.simulate.bedside_study(subjects=2, takes=2, progress=False)
