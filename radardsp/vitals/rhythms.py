"""Which peaks of a spectrum are rhythms, rather than noise or the slope of something irregular."""

from typing import NamedTuple

import numpy as np
from scipy.special import fdtri

from .micro_motion import Spectrum

RATES = np.geomspace(5.5, 42, 104) / 60  # Hz, 2% apart
_WANDER = 0.08  # how far a rate strays to either side within a window, as a share of it
WIDTHS = 2 * _WANDER * RATES


class Peaks(NamedTuple):
    """A spectrum about each (rate, range), and three ever stricter tests of it."""

    height: np.ndarray
    one_way: np.ndarray
    loud: np.ndarray  # above white noise
    raised: np.ndarray  # and above the valleys on both sides
    clear: np.ndarray  # by more than chance allows, with nothing faster above it


def find_peaks(
    spectrum: Spectrum,
    noise: np.ndarray,
    *,
    channels: int,
    duration: float,
    noise_chance: float,
    slope_chance: float,
) -> Peaks:
    """Compare band powers, whose ratios follow the F distribution where there is no rhythm.

    ``noise`` is independent in each of ``channels``, but drift may be the same in all of them.
    ``noise_chance`` is for all the rates of one range, and ``slope_chance`` for one rate.
    """
    # The valleys lie below the rate, and between it and its second harmonic.
    guard = np.maximum(0.25 * RATES, 2 / duration)
    bands = [
        (RATES - WIDTHS / 2, RATES + WIDTHS / 2),
        (np.minimum(0.4 * RATES, RATES - guard), RATES - guard),
        (RATES + guard, np.maximum(2 * RATES - guard, RATES + guard)),
    ]
    height, below, above = (spectrum.mean(*band) for band in bands)
    # The geometric mean suits a power law, but is too low where a spectrum ends abruptly.
    higher = np.maximum(below, above)
    valley = np.maximum(np.sqrt(below) * np.sqrt(above), higher / 2)

    seconds, index = np.unique(spectrum.seconds.round(), return_inverse=True)  # fdtri is slow
    freedom, *sides = (2 * np.hypot(1, np.outer(high - low, seconds)) for low, high in bands)
    of_noise = channels * (spectrum.frequencies[-1] * seconds + 0.5)
    over_noise = fdtri(channels * freedom, of_noise, 1 - noise_chance / RATES.size)[:, index]
    over_slope = fdtri(freedom, sum(sides), 1 - slope_chance)[:, index]

    loud = height > over_noise * noise
    raised = loud & (height > 3 * higher)
    dominant = height * freedom[:, index] > spectrum.highest(1.15 * RATES[-1])
    clear = raised & (height > over_slope * valley) & dominant
    return Peaks(height, spectrum.mean(*bands[0], one_way=True), loud, raised, clear)


def fundamental(spectrum: Spectrum, peaks: Peaks, clear: np.ndarray, possible: np.ndarray) -> float:
    """Return the rate of the highest clear peak, or of the peak that it is a harmonic of."""
    bins = clear.any(axis=0)
    height, values = peaks.height[:, bins].sum(axis=1), spectrum.values[:, bins].sum(axis=1)
    frequencies = spectrum.frequencies

    def summit(rate: float) -> float:
        width = max(_WANDER * rate, 4 * frequencies[1])
        for _ in range(8):
            weights = values * (1 - ((frequencies - rate) / width) ** 2).clip(0)
            rate = np.average(frequencies, weights=weights)
        return float(rate)

    best = np.argmax(height * clear.any(axis=1))
    rate = summit(RATES[best])
    rivals = (peaks.raised & possible)[:, bins].any(axis=1) & (height > height[best] / 2)
    for order in (4, 3, 2):
        if (rivals | clear.any(axis=1))[abs(RATES * order / rate - 1) < 0.03].any():
            return summit(rate / order)
    return rate
