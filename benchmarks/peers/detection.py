"""CFAR and range-angle maps against xwr and OpenRadar, on simulated input."""

from functools import partial

import numpy as np

import radardsp as rd

from ..angle_errors import scene
from ..false_alarms import BURSTS, FMCW, noise
from .timing import Ratio, interleaved


def cfar():
    """Maps of 256 x 128, with as many training cells on each side of the comparison.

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
                {"OpenRadar": lambda whole=whole: [dsp.os(x, **window) for x in whole[0]]},
            )
        for name, (options, peers) in jobs.items():
            ours = partial(rd.cfar, power, **options)
            calls = 1 if frames > 1 or "OS" in name else 5
            time, *times = interleaved(ours, *peers.values(), calls=calls)
            fastest = list(peers)[np.argmin(times)]
            ratios.append(Ratio(f"CFAR of {frames}: {name}", fastest, time, min(times), 3))
    return ratios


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
        times = interleaved(partial(rd.range_angle, raw, antennas=name, method=method), peer)
        ratios.append(Ratio(f"Range-angle, {method}", "OpenRadar", *times, 2))
    return ratios


JOBS = {"cfar": cfar, "range-angle": range_angle}
