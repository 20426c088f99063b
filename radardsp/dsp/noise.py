"""What white receiver noise looks like in a map, as the coordinates that a detector reads.

``noise_looks``, ``noise_skew``
    A cell is spread like the mean of this many independent powers. Unequal ones leave its third
    moment larger by the factor ``noise_skew``. A map whose looks depend on the scene has neither.
``noise_by_range``, ``noise_by_velocity``
    The mean noise along an axis, where 1 is what it would be without any filter.
``noise_range_width``, ``noise_velocity_width``
    The area under the correlation between cells' powers, in the axis' units; 0 if there is none.
"""

from collections.abc import Hashable
from functools import lru_cache
from typing import NamedTuple

import numpy as np
import xarray as xr

from ..axes import UNITS
from .labels import Axis

HANN_WIDTH = 35 / 18  # bins: 1 + 2 * ((2 / 3) ** 2 + (1 / 6) ** 2)
# Metres. A UWB receiver's bandwidth is seldom stated. This is about what PulsON and XeThru have,
# and whiter noise does no harm: it only spreads the training cells further than they need be.
PULSE_WIDTH = 0.13


class Looks(NamedTuple):
    number: float
    skew: float = 1.0


@lru_cache(maxsize=256)
def window_looks(count: int, hop: float) -> Looks:
    """Return the looks of a mean over Hann windows, which are ``hop`` of their length apart."""
    thinning = max(1, int(1 / (16 * hop)))  # closer windows add nothing but work
    count = -(-count // thinning)
    few = np.arange(min(count, 64))
    correlation = _overlap(abs(few[:, None] - few) * hop * thinning)
    # The mean is a sum of independent powers, weighted by the eigenvalues. Each further window
    # adds as much to its cumulants as the last one did.
    last, before = (
        (np.linalg.eigvalsh(part)[:, None] ** np.arange(2, 5)).sum(axis=0)
        for part in (correlation, correlation[1:, 1:])
    )
    second, third, fourth = last + (count - few.size) * (last - before)
    # The third and the fourth shape the far tail about equally.
    skew = count / second * np.sqrt(third / second * np.sqrt(fourth / second))
    return Looks(float(count**2 / second), float(skew))


def hann_correlation(bins: np.ndarray) -> np.ndarray:
    """Return the correlation of the amplitudes of two cells of a Hann-windowed spectrum."""
    return np.sinc(np.subtract.outer(bins, np.arange(-2, 3))) @ np.array([1, 4, 6, 4, 1]) / 6


def _overlap(shift: np.ndarray) -> np.ndarray:
    """The same for one bin of two Hann windows, of which one is shifted by this share."""
    turn = 2 * np.pi * np.minimum(shift, 1)
    return ((2 * np.pi - turn) * (2 + np.cos(turn)) + 3 * np.sin(turn)) / (6 * np.pi)


def filtered_noise(
    taper: np.ndarray, speeds: int, taps: np.ndarray, mean_share: float
) -> np.ndarray:
    """Return the noise in each Doppler bin after a filter, with zero velocity in the middle.

    Subtracting a mean of n pulses adds a steady ``mean_share``: -1 / n if they are the
    recording's own, and 1 / n if they are another's.
    """
    taper = taper.astype(float)
    size = speeds * -(-2 * (taper.size + taps.size) // speeds)
    lags = [np.fft.irfft(abs(np.fft.rfft(values, size)) ** 2, size) for values in (taper, taps)]
    power = np.fft.fft(lags[0] * (lags[1] + mean_share)).real[:: size // speeds]
    return np.fft.fftshift(power / (taper @ taper)).clip(1e-12).astype(np.float32)


def along(name: str, width: float, level: np.ndarray | None) -> dict[str, Axis]:
    """Return the coordinates for one axis."""
    coords = {f"noise_{name}_width": _scalar(width, UNITS[name])}
    if level is not None:
        coords[f"noise_by_{name}"] = Axis(xr.Variable((name,), level.copy(), fastpath=True))
    return coords


def spread(looks: Looks, sizes: dict[Hashable, int]) -> dict[str, Axis]:
    """Return the looks, along the given dimensions so that a sum over one of them drops them."""
    count = np.full(tuple(sizes.values()), looks.number, float)
    return {
        "noise_looks": Axis(xr.Variable(tuple(sizes), count, fastpath=True)),
        "noise_skew": _scalar(looks.skew, "1"),
    }


def _scalar(value: float, units: str) -> Axis:
    return Axis(xr.Variable((), np.array(value, float), {"units": units}, fastpath=True))
