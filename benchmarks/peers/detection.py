"""CFAR and range-angle maps against xwr and OpenRadar, on simulated input."""

from functools import partial

import numpy as np
import xarray as xr

import radardsp as rd
from radardsp.detection.training_cells import factor
from radardsp.dsp.noise import Looks

from ..angle_errors import scene
from ..false_alarms import BURSTS, FMCW, noise
from .timing import Ratio, interleaved


def cfar():
    """Maps of 256 x 128. We train on at least as many cells as the peer.

    The peers are handed a threshold and plain arrays. xwr takes magnitudes, here of one channel.
    """
    import jax
    import torch
    import xwr.rsp.jax
    import xwr.rsp.numpy
    import xwr.rsp.torch
    from mmwave import dsp

    def xwr_jobs(kind, magnitudes, **options):
        on_torch, on_jax = torch.from_numpy(magnitudes), jax.numpy.asarray(magnitudes)
        by_numpy, by_torch, by_jax = (
            getattr(backend, kind)(**options, discard_range=(0, 0))
            for backend in (xwr.rsp.numpy, xwr.rsp.torch, xwr.rsp.jax)
        )
        compiled = jax.jit(lambda cube: by_jax(cube).mask)
        jobs = {"xwr, torch": lambda: by_torch(on_torch)}
        jobs["xwr, JAX"] = lambda: compiled(on_jax).block_until_ready()
        return jobs | ({"xwr, numpy": lambda: by_numpy(magnitudes)} if frames == 1 else {})

    _check_against_openradar(dsp)
    ratios = []
    for frames in 64, 1:
        power = rd.range_doppler(noise(FMCW, BURSTS, (frames, 128, 2, 256)))
        lines = np.ascontiguousarray(power.values.T)
        magnitudes = np.sqrt(lines)
        whole = np.rint(lines[:1] * 1e7).astype(np.uint32)  # its OS takes one line at a time
        window = {"guard_len": 2, "noise_len": 8}
        jobs = {
            "CA, 16 cells": (
                {"dims": "range"},
                {"OpenRadar": partial(dsp.ca, lines, **window)}
                | xwr_jobs("CACFAR", magnitudes, guard=(2, 0), train=(8, 0)),
            ),
            "GO, 16 cells": (
                {"dims": "range", "method": "go"},
                {"OpenRadar": partial(dsp.cago, lines, **window)},
            ),
            "SO, 16 cells": (
                {"dims": "range", "method": "so"},
                {"OpenRadar": partial(dsp.caso, lines, **window)},
            ),
            "2-D CA, 80 cells (xwr: 56)": ({}, xwr_jobs("CACFAR", magnitudes)),
            "2-D SO, 80 cells (xwr: 24)": ({"method": "so"}, xwr_jobs("CASOCFAR", magnitudes)),
        }
        if frames == 1:
            jobs["OS, 16 cells"] = (
                {"dims": "range", "method": "os"},
                {"OpenRadar": partial(np.apply_along_axis, dsp.os, -1, whole, **window)},
            )
        for name, (options, peers) in jobs.items():
            ours = partial(rd.cfar, power, **options)
            fastest = list(peers)[np.argmin(interleaved(*peers.values(), rounds=3))]
            calls = 1 if frames > 1 or "OS" in name else 100
            times = interleaved(ours, peers[fastest], calls=calls)
            ratios.append(Ratio(f"CFAR, {frames} frame(s): {name}", fastest, *times, 3))
    return ratios


def _check_against_openradar(dsp):
    """On independent cells and away from the ends, both train on the same ones."""
    line = np.random.default_rng(0).exponential(size=2000)
    for method, theirs in ("ca", dsp.ca_), ("go", dsp.cago_), ("so", dsp.caso_):
        floor = theirs(line, guard_len=2, noise_len=8)[1]
        expected = line > floor * factor(method, 0.05, Looks(1), 16, 1.0, 0.75)
        marks = rd.cfar(xr.DataArray(line, dims="range"), pfa=0.05, method=method)
        np.testing.assert_array_equal(marks[10:-10], expected[10:-10])


def range_angle():
    """Four frames of 128 x 2 x 4 x 256 samples to 181 angles. Only ours corrects for movement."""
    from mmwave import dsp

    name = "AWR1642BOOST"
    raw = scene(name, 77e9, (1, 2), [(3.0, 1.0, 20, 0), (9.0, -2.0, -35, 0)], (4, 128, 256))
    frames, sines = raw.values.reshape(4, 128, 8, 256), np.sin(np.radians(range(-90, 91)))
    # OpenRadar's own gen_steering_vec fails on numpy 2.
    steering = np.exp(1j * np.pi * np.outer(sines, range(8))).astype(np.complex64)
    taper = np.hanning(256).astype(np.float32)

    def profiles():
        return (np.fft.fft(frame * taper).T for frame in frames)

    def bartlett():
        return [dsp.aoa_bartlett(steering, cube, 1).sum(axis=2) for cube in profiles()]

    def capon():
        return [[dsp.aoa_capon(x, steering, True)[0] for x in cube] for cube in profiles()]

    ratios = []
    for method, peer in ("fft", bartlett), ("capon", capon):
        ours = partial(rd.range_angle, raw, antennas=name, method=method)
        strongest = (np.max(power, axis=(0, 1)) for power in (ours().values.T.mT, peer()))
        assert all(
            abs(abs(power.argmax() - 90) - np.array([20, 35])).min() < 2 for power in strongest
        )
        times = interleaved(ours, peer)
        ratios.append(Ratio(f"Range-angle, {method}", "OpenRadar", *times, 2))
    return ratios


JOBS = {"cfar": cfar, "range-angle": range_angle}
