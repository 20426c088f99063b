"""The simulator: echo kernels, one take of a body, and a small study."""

import numpy as np

import radardsp as rd


class Simulator:
    params = (["uwb", "fmcw"],)
    param_names = ("radar",)

    def setup(self, radar):
        rd.maps(rd.simulate.point_targets(2.0, radar=radar))  # compiles the kernels

    def time_64_point_targets(self, radar):
        rd.simulate.point_targets(np.linspace(1, 6, 64), velocities=0.2, radar=radar, duration=5.0)

    def time_recording(self, radar):
        rd.simulate.recording("walk_towards", radar=radar)

    def time_breather(self, radar):
        rd.simulate.breather(2.0, radar=radar, duration=20.0)

    def time_study_of_20(self, radar):
        rd.simulate.study(subjects=2, takes=1, radar=radar, progress=False)
