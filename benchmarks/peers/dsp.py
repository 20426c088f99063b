"""Signal processing against xwr and scipy, on simulated input."""

import os
import subprocess
import sys
import tempfile
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial

import numpy as np

import radardsp as rd
from radardsp.runtime import cores

from ..inputs import dca1000_words, rf_recordings, write_dca1000
from .timing import Ratio, interleaved


def fmcw():
    """A DCA1000 capture to range-Doppler. We read the file; xwr is handed the words in memory."""
    words = dca1000_words()
    job = "FMCW words to range-Doppler"
    with tempfile.TemporaryDirectory() as folder, ThreadPoolExecutor(cores()) as pool:
        path = write_dca1000(folder, words)

        def ours():
            return rd.range_doppler(rd.read(path), clutter=None)

        _check_against_xwr(ours(), words)
        peers = [partial(_xwr_capture, _xwr(backend), words) for backend in ("numpy", "torch")]
        floor = _fft_floor((128, 256), [0, 1], len(words) * 12)
        time, *peer, least = interleaved(ours, *peers, partial(floor, pool.map))
        ratios = [Ratio(job, "xwr, frame by frame", time, min(peer), 4, least)]
        with _torch_threads(1):
            time, *peer = interleaved(ours, *(partial(run, pool.map) for run in peers))
            # No target was set against threads that the user adds, so this has the per-core one.
            ratios.append(Ratio(job, "xwr, a thread for each core", time, min(peer), 2, least))
            if hasattr(os, "sched_setaffinity"):
                with _one_core():
                    time, *peer, least = interleaved(ours, *peers, partial(floor, map))
                ratios.append(Ratio(f"{job}, one core", "xwr", time, min(peer), 2, least))
    return ratios


def small_frame():
    """One frame that is already in memory, from labelled samples to a labelled map."""
    ratios = []
    for loops, tx, rx, samples in (64, 3, 4, 64), (32, 1, 4, 64):
        words = dca1000_words(1, loops, tx, rx, samples)
        with tempfile.TemporaryDirectory() as folder:
            frame = rd.read(write_dca1000(folder, words)).load()
        ours = partial(rd.range_doppler, frame, clutter=None)
        _check_against_xwr(ours(), words)
        # Both sides start from complex samples.
        peers = [partial(_xwr(backend), frame.values) for backend in ("numpy", "torch")]
        floor = partial(_fft_floor((loops, samples), [0, 1], tx * rx), map)
        time, *peer, least = interleaved(ours, *peers, floor, rounds=15, calls=100)
        job = f"One warm frame of {loops} x {tx * rx} x {samples}"
        ratios.append(Ratio(job, "xwr", time, min(peer), 1, least))
    return ratios


def uwb():
    """Eight recordings of 1,200 x 864 RF samples to the SE-RCNet paper's three maps."""
    raw = rf_recordings(8)
    with ThreadPoolExecutor(cores()) as pool:
        ours = partial(rd.maps, raw, chain="sercnet")
        for (name, fast), full in zip(ours().items(), _scipy_maps(raw.values, -1), strict=True):
            # We keep every second range bin, so a sum over range has half the terms.
            full = full / 2 if name == "doppler_time" else full[:, ::2]
            top = full > 1e-4 * full.max(axis=(1, 2), keepdims=True)
            np.testing.assert_array_less(abs(10 * np.log10(fast.values[top] / full[top])), 0.5)
        floors = [
            _fft_floor((1200, 864), [1], 8, real=True),
            _fft_floor((1200, 432), [0, 1], 8),
            _fft_floor((128, 432), [0], 8 * 60),
        ]
        time, *peer, least = interleaved(
            ours,
            lambda: [_scipy_maps(recording, -1) for recording in raw.values],
            lambda: list(pool.map(partial(_scipy_maps, workers=1), raw.values)),
            lambda: [floor(pool.map) for floor in floors],
            rounds=5,
        )
    return [Ratio("UWB batch to three maps", "scipy", time, min(peer), 5, least)]


FIRST_MAP = """
import numpy as np, radardsp as rd
radar = rd.FMCW(start_frequency=60e9, slope=60e12, sample_rate=5e6, chirp_period=2e-4)
beat = np.exp(1j * np.arange(32 * 64)).reshape(1, 32, 64)
assert rd.range_doppler(rd.from_array(beat, radar, dims=("frame", "chirp", "fast_time"))).max() > 0
"""


def start_up():
    """A second process, up to its first map. A target of 0.5 is at most twice as long."""
    imports = "import numpy, xarray, numba, scipy.fft, rocket_fft"
    runs = (
        partial(subprocess.run, [sys.executable, "-c", code], check=True)
        for code in (FIRST_MAP, imports)
    )
    time, peer = interleaved(*runs, rounds=3)
    return [Ratio("Import to a first map", "importing the dependencies", time, peer, 0.5)]


JOBS = {"fmcw": fmcw, "small-frame": small_frame, "uwb": uwb, "dsp-start-up": start_up}


def _xwr(backend, hann=None):
    """Return xwr's way from one frame to its power, summed over the antennas."""
    import torch
    import xwr.rsp.numpy
    import xwr.rsp.torch

    base = getattr(xwr.rsp, backend).AWR1843AOP
    kind = type("Checked", (base,), {"hann": staticmethod(hann)}) if hann else base
    local = threading.local()  # its FFTW plans own their buffers

    def power(frame):
        if not hasattr(local, "rsp"):
            local.rsp = kind(window=True)
        frame = torch.from_numpy(frame) if backend == "torch" else frame
        spectra = local.rsp.doppler_range(xwr.rsp.iq_from_iiqq(frame, sample_swap=True))
        return np.asarray((spectra.real**2 + spectra.imag**2).sum((2, 3)))

    return power


def _xwr_capture(power, words, each=map):
    return np.concatenate(list(each(power, words[:, None])))


def _check_against_xwr(ours, words):
    """xwr's Hann window is two samples longer than scipy's, so it gets ours for the check."""
    from scipy.signal import get_window

    def hann(samples, axis):
        window = get_window("hann", samples.shape[axis]).astype(np.float32)
        return samples * (window / window.sum()).reshape(-1, *[1] * (4 - axis))

    theirs = _xwr_capture(_xwr("numpy", hann), words)
    np.testing.assert_allclose(ours.values.T, theirs, rtol=1e-2, atol=1e-9 * theirs.max())


def _scipy_maps(rf, workers):
    from scipy import fft, signal

    with fft.set_workers(workers):
        # Conjugated, so that approaching is negative.
        analytic = signal.hilbert(np.diff(rf, 2, axis=-2)).swapaxes(-1, -2).conj()
        options = {"boundary": None, "padded": False, "return_onesided": False}
        spectra = signal.stft(analytic, nperseg=128, noverlap=110, **options)[2]
        doppler_time = fft.fftshift((abs(spectra) ** 2).sum(-3), -2)
        range_doppler = fft.fftshift(abs(fft.fft(analytic, norm="forward")) ** 2, -1)
    assert spectra.dtype == np.complex64
    return abs(analytic) ** 2, doppler_time, range_doppler


def _fft_floor(shape, axes, count, real=False):
    """Return ``run(map)``, which does only the job's FFTs, with rocket-fft and in cache."""
    import numba
    from rocket_fft import c2c, r2c

    transform = r2c if real else c2c

    @numba.njit(nogil=True)
    def repeat(values, out, axes, count):
        for _ in range(count):
            transform(values, out, axes, True, 1.0, 1)

    def arrays():
        out = (shape[0], shape[1] // 2 + 1) if real else shape
        return np.ones(shape, "f4" if real else "c8"), np.ones(out, "c8"), np.array(axes)

    shares = [(*arrays(), len(share)) for share in np.array_split(range(count), cores())]
    return lambda each: list(each(lambda share: repeat(*share), shares))


@contextmanager
def _torch_threads(count):
    import torch

    before = torch.get_num_threads()
    torch.set_num_threads(count)
    try:
        yield
    finally:
        torch.set_num_threads(before)


@contextmanager
def _one_core():
    allowed = os.sched_getaffinity(0)
    os.sched_setaffinity(0, {min(allowed)})
    try:
        yield
    finally:
        os.sched_setaffinity(0, allowed)
