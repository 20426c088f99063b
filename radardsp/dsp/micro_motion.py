"""The micro-motion map: how strongly each range moves at each breathing rate."""

from dataclasses import dataclass

import numpy as np
import xarray as xr
from scipy import fft
from scipy.ndimage import maximum_filter1d

from .blocks import Series
from .labels import even_axis, labelled
from .ranging import Gate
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

    def average(series: Series, _: None) -> np.ndarray:
        total = np.zeros((centres.size, recording.ranging.bins), np.float32)
        seconds = np.full(recording.ranging.bins, 1e-9, np.float32)
        for echoes in recording.parts(series):
            still = stillness(echoes)
            spectrum = Spectrum.of(still.residue, still.taper, echoes.step)
            bands = spectrum.mean(centres - 2 * _STEP, centres + 2 * _STEP)
            total += (
                spectrum.seconds * bands / np.maximum(still.noise, ripple(bands, spectrum, still))
            )
            seconds += spectrum.seconds
        return (total / seconds).T

    values = np.reshape(blocks.map(average, [None]), (*blocks.kept_shape, -1, centres.size))
    attrs = {name: value for name, value in raw.attrs.items() if name != "full_scale"}
    return labelled(values, [*blocks.kept, *axes], blocks.array, axes, attrs).rename("micro_motion")


@dataclass(frozen=True)
class Spectrum:
    """Power at each (frequency, range), both signs together. White noise shows as its variance."""

    values: np.ndarray
    frequencies: np.ndarray
    seconds: np.ndarray  # for each range: cells that lie 1 / seconds apart are independent
    gain: np.ndarray  # for each range: the height at which a swing of unit power shows

    @classmethod
    def of(cls, signal: np.ndarray, taper: np.ndarray, step: float) -> "Spectrum":
        """Transform (row, antenna, range), with a taper of (row, range)."""
        length = 2 * fft.next_fast_len(len(signal))
        energy = np.maximum((taper**2).sum(axis=0), 1e-9)
        tapered = signal * (taper / np.sqrt(energy))[:, None]
        if signal.dtype.kind == "c":
            both = power(fft.fft(tapered, length, axis=0))
            values = (both[: length // 2] + both[-np.arange(length // 2)]) / 2
        else:
            values = power(fft.rfft(tapered, length, axis=0)[:-1])
        seconds = step * energy**2 / np.maximum((taper**4).sum(axis=0), 1e-9)
        return cls(values, np.arange(length // 2) / (length * step), seconds, energy / 2)

    def mean(self, low: np.ndarray, high: np.ndarray) -> np.ndarray:
        """Return the mean of each band as (band, range). A narrow band is interpolated."""
        step = self.frequencies[1]
        high = high.clip(0, self.frequencies[-1])[:, None]
        low = np.minimum(low[:, None], high)
        reached = self.frequencies[self.frequencies < high.max() + step]
        weights = (1 - np.maximum(low - reached, reached - high) / step).clip(0, 1)
        weights /= weights.sum(axis=1, keepdims=True)
        return weights.astype(np.float32) @ self.values[: reached.size]


def ripple(bands: np.ndarray, spectrum: Spectrum, still: Stillness) -> np.ndarray:
    """Return the most that the radar's own gain and phase can add to each (band, range).

    They change every static echo by the same share, so the steadiest echo bounds that share.
    """
    static = np.maximum(still.static * spectrum.gain, 1e-30)
    shares = (bands + 2 * still.noise) / static  # noise may have cancelled some of it
    shares = shares.min(axis=1, where=still.stretch > 0, initial=_LARGEST_RIPPLE)
    # Echoes that cancel each other in one bin need not do so once they are disturbed.
    reached = np.maximum(maximum_filter1d(static, 5, mode="wrap"), 1e-3 * static.max())
    return np.maximum(np.outer(shares, reached), 1e-30)
