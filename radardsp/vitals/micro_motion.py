"""The micro-motion map: how strongly each range moves at each breathing rate."""

import math
from dataclasses import dataclass
from functools import partial

import numpy as np
import xarray as xr
from scipy import fft
from scipy.ndimage import maximum_filter1d

from ..dsp.blocks import Series
from ..dsp.labels import even_axis, labelled
from ..dsp.ranging import Gate
from ..dsp.tasks import each_series
from ..runtime import kernel
from .stillness import SlowRecording, Stillness, power, stillness

BAND = 0.08, 0.72  # Hz: 6 to 40 breaths a minute, with a margin
_STEP = 0.01  # Hz
_SHORTEST = 10.0  # s
_LARGEST_RIPPLE = 1e-3  # of a static echo's power, which is 4.5% in gain or 2.6 degrees in phase


def micro_motion(raw: xr.DataArray, *, gate: Gate = None) -> xr.DataArray:
    """Return power against range and frequency from 0.08 to 0.72 Hz, as a multiple of the noise.

    A still body shows where it breathes, however strong the furniture beside it, and an empty room
    is near 1 throughout. Stretches of body movement are left out, and what the radar's own gain and
    phase add to every static echo counts as noise. Where a breath spans more than a fifth of a
    wavelength, as at 60 GHz, its harmonics can outshine it: `breathing` gives the rate.

    ``raw`` is at least 10 s of raw frames or range profiles, and ``gate`` is ``(near, far)`` in
    metres. Power is summed over the antennas; any other dimension is kept.

    Examples
    --------
    >>> import radardsp as rd
    >>> raw = rd.simulate.breather(2.0, rate=0.25, duration=20.0)
    >>> round(float(rd.micro_motion(raw).sum("range").idxmax()), 2)
    0.25
    """
    recording = SlowRecording(raw, gate, _SHORTEST)
    blocks = recording.blocks
    axes = {
        "range": recording.ranging.axis(),
        "frequency": even_axis(
            "frequency", _STEP, round(BAND[0] / _STEP), round(BAND[1] / _STEP) + 1
        ),
    }
    centres = axes["frequency"].variable.values
    widths = np.full(centres.size, 4 * _STEP)

    def average(series: Series, _: None) -> np.ndarray:
        total = np.zeros((centres.size, recording.ranging.bins), np.float32)
        seconds = np.full(recording.ranging.bins, 1e-9, np.float32)
        for echoes in recording.parts(series):
            still = stillness(echoes)
            spectrum = Spectrum.of(still.residue, still.taper, echoes.step)
            bands = spectrum.mean(centres - widths / 2, centres + widths / 2)
            total += (
                spectrum.seconds
                * bands
                / np.maximum(still.noise, ripple(bands, widths, spectrum, still))
            )
            seconds += spectrum.seconds
        return (total / seconds).T

    shape = recording.ranging.bins, centres.size
    if blocks.lazy:
        values = each_series(blocks, partial(micro_motion, gate=gate), shape, np.float32)
    else:
        values = np.reshape(blocks.map(average, [None]), (*blocks.kept_shape, *shape))
    attrs = {name: value for name, value in raw.attrs.items() if name != "full_scale"}
    return labelled(values, [*blocks.kept, *axes], blocks.array, axes, attrs).rename("micro_motion")


@dataclass(frozen=True)
class Spectrum:
    """Power at each (frequency, range), the mean of both signs. Noise shows as its variance."""

    values: np.ndarray
    one_way: np.ndarray  # by how much the positive frequency exceeds that mean
    frequencies: np.ndarray
    seconds: np.ndarray  # for each range: cells that lie 1 / seconds apart are independent
    gain: np.ndarray  # for each range: the height at which a swing of unit power shows

    @classmethod
    def of(cls, signal: np.ndarray, taper: np.ndarray, step: float) -> "Spectrum":
        """Transform (row, antenna, range), with a taper of (row, range)."""
        length = 2 * fft.next_fast_len(len(signal))
        energy = np.maximum((taper**2).sum(axis=0), 1e-9)
        tapered = signal * (taper / np.sqrt(energy))[:, None]
        both, cells = power(fft.fft(tapered, length, axis=0)), np.arange(length // 2)
        values = (both[cells] + both[-cells]) / 2
        seconds = step * energy**2 / np.maximum((taper**4).sum(axis=0), 1e-9)
        return cls(values, both[cells] - values, cells / (length * step), seconds, energy / 2)

    def total(self, low: float = 0.0, high: float = np.inf) -> np.ndarray:
        """Return each range's power between two frequencies."""
        return self.values[slice(*self.frequencies.searchsorted([low, high]))].sum(0) / len(
            self.values
        )

    def highest(self, low: float) -> np.ndarray:
        """Return each range's highest value above a frequency."""
        return self.values[self.frequencies > low].max(axis=0, initial=0)

    def mean(self, low: np.ndarray, high: np.ndarray, *, one_way: bool = False) -> np.ndarray:
        """Return the mean of each band as (band, range). A narrow band is interpolated."""
        means = np.zeros((low.size, self.values.shape[1]), np.float32)
        values = self.one_way if one_way else self.values
        _band_means(values, low / self.frequencies[1], high / self.frequencies[1], means)
        return means


def ripple(
    bands: np.ndarray, widths: np.ndarray, spectrum: Spectrum, still: Stillness
) -> np.ndarray:
    """Return the most that the radar's own gain and phase can add to each (band, range).

    They change every static echo by the same share, so the steadiest strong one bounds it.
    """
    # Echoes may cancel in one bin, either at rest or once disturbed, and so may noise.
    static = maximum_filter1d(still.static, 5, mode="wrap")
    moved = maximum_filter1d(bands, 5, mode="wrap") + 2 * still.noise
    gains = spectrum.gain / np.hypot(1, np.outer(widths, spectrum.seconds))
    shares = moved / (static * gains).clip(1e-30)
    strong = (still.stretch > 0) & (static > 0.01 * static.max())
    share = shares.min(axis=1, where=strong, initial=_LARGEST_RIPPLE, keepdims=True)
    return (share * gains * static.clip(1e-3 * static.max())).clip(1e-30)


@kernel
def _band_means(values: np.ndarray, lows: np.ndarray, highs: np.ndarray, out: np.ndarray) -> None:
    for band in range(len(out)):
        high = min(max(highs[band], 0.0), len(values) - 1.0)
        low = min(max(lows[band], 0.0), high)
        for row in range(math.floor(low), math.ceil(high) + 1):
            weight = np.float32(min(1, 1 + row - low, 1 + high - row) / (1 + high - low))
            for k in range(values.shape[1]):
                out[band, k] += weight * values[row, k]
