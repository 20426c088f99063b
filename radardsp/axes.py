"""Names and units of the coordinates, and how to read spacings back from them."""

import numpy as np
import xarray as xr
from numpy.typing import ArrayLike

SPEED_OF_LIGHT = 299_792_458.0

UNITS = {
    "time": "s",
    "frame": "s",  # when a burst starts
    "chirp": "s",  # when a chirp starts, within its burst
    "fast_time": "s",
    "range": "m",
    "velocity": "m/s",
    "angle": "degree",
    "frequency": "Hz",
    "carrier_frequency": "Hz",
    "start_frequency": "Hz",
    "slope": "Hz/s",
}

# The settings that a coordinate is made from, where they have other names.
SETTINGS = {
    "time": ("prf", "chirp_period"),
    "frame": ("frame_period",),
    "chirp": ("chirp_period",),
    "fast_time": ("sample_rate",),
    "range": ("sample_rate", "range_start"),
}


def coordinate(name: str, values: ArrayLike) -> xr.Variable:
    """Return the axis or scalar coordinate ``name``, with its units."""
    values = np.asarray(values, np.float64)
    return xr.Variable((name,) * values.ndim, values, {"units": UNITS[name]})


def require(array: xr.DataArray, name: str) -> np.ndarray:
    """Return a coordinate's values, or say which setting is missing and how to give it."""
    if name in array.coords:
        return array.coords.variables[name].values
    sources = SETTINGS.get(name, (name,))
    unknown = array.attrs.get("unknown_settings", "").split()
    missing = [setting for setting in sources if setting in unknown]
    if not missing:
        raise ValueError(
            f"the array has no {name!r} coordinate; label raw frames with "
            "rd.from_array(array, radar, dims=...)"
        )
    arguments = ", ".join(f"{setting}=..." for setting in missing)
    raise ValueError(
        f"this step needs {' and '.join(missing)}, which the recording does not state; "
        f"give it as rd.read(path, {arguments}) or in a radar.toml beside the file"
    )


def spacing(array: xr.DataArray, name: str) -> float:
    """Return the step of an axis that must rise evenly."""
    values = require(array, name)
    if values.size < 2:
        raise ValueError(f"{name} has {values.size} value(s); this step needs at least 2")
    step = (values[-1] - values[0]) / (values.size - 1)
    steps = np.diff(values)
    if not np.abs(steps - step).max() < 1e-3 * step:
        raise ValueError(
            f"{name} must rise in even steps, but they run from {steps.min():g} to {steps.max():g}"
        )
    return float(step)


def smallest_step(values: np.ndarray) -> float:
    """Return the distance between the closest neighbours of an axis, or 1 if it has none."""
    return float(abs(values[1:] - values[:-1]).min()) if values.size > 1 else 1.0
