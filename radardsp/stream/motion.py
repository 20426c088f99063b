"""Whether anybody moves, judged from the Doppler maps alone, with nothing learned."""

from collections.abc import Mapping

import numpy as np
import xarray as xr

_BRISK = 0.25  # m/s: beyond breathing and swaying
_SHARE = 0.15  # of the power that is not clutter, which must be brisk
_NOISE_MARGIN = 4.0
_PRESENCE = 10.0  # times the median power at the same range


def moving(power: Mapping[str, xr.DataArray]) -> np.ndarray:
    """Return the times at which somebody moves briskly. The clutter must have been removed."""
    spectra = power["doppler_time"]
    values, speeds = spectra.values, np.abs(spectra.coords.variables["velocity"].values)
    # Slow movement leaks into the next bins, and a slow radar aliases fast movement into all.
    brisk = min(max(_BRISK, 2.5 * (speeds[0] - speeds[1])), speeds[0] / 2)
    # Of a fall across the beam, only a weak part is fast; so the faster, the more it counts.
    weights = (speeds > brisk) * np.minimum(speeds / brisk, 2) ** 4
    noise = np.partition(values, values.size // 4, axis=None)[values.size // 4]
    excess = (values - _NOISE_MARGIN * noise).clip(0)
    found = weights @ excess > _SHARE * excess.sum(axis=0) + _NOISE_MARGIN * weights.max() * noise
    return spectra.coords.variables["time"].values[found]


def present(power: Mapping[str, xr.DataArray]) -> bool:
    """Return whether anything at all moves, be it only a breathing chest."""
    values = power["range_doppler"].values
    values = values.mean(axis=2) if values.ndim > 2 else values
    middle = values.shape[1] // 2
    floor = np.partition(values, middle, axis=1)[:, middle]
    return bool((values.max(axis=1) > _PRESENCE * floor).any())
