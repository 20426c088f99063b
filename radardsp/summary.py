"""What a recording holds, what it can resolve, and what is wrong with it."""

from collections.abc import Callable

import numpy as np
import xarray as xr

from .axes import SPEED_OF_LIGHT, require, spacing
from .dsp.ranging import carrier
from .dsp.slow_time import default_length

_BLOCK = 2**24  # bytes


def summarise(raw: xr.DataArray) -> dict[str, str]:
    """Return facts by name. One that needs an unknown setting says so instead."""
    sizes = ", ".join(f"{dim} {size}" for dim, size in raw.sizes.items())
    simulated = ", simulated" if raw.attrs.get("simulated") else ""
    facts = {"format": raw.attrs["format"] + simulated, "shape": f"{sizes}; {raw.dtype}"}
    measures: dict[str, Callable[[xr.DataArray], str]] = {
        "duration": _duration,
        "carrier": lambda raw: f"{carrier(raw) / 1e9:.4g} GHz",
        "range resolution": _range_resolution,
        "range limits": _range_limits,
        "velocity resolution": _velocity_resolution,
        "velocity limits": lambda raw: f"+-{_top_speed(raw):.3g} m/s",
    }
    for name, measure in measures.items():
        try:
            facts[name] = measure(raw)
        except ValueError as error:
            facts[name] = f"unknown: {str(error).partition(',')[0].removeprefix('this step ')}"
    if unknown := raw.attrs.get("unknown_settings"):
        facts["unknown settings"] = unknown.replace(" ", ", ")
    return facts | _health(raw)


def _period(raw: xr.DataArray, dim: str) -> float:
    """Return the step of an axis that may have gaps."""
    times = require(raw, dim)
    if times.size < 2:
        raise ValueError(f"needs more than one {'pulse' if dim == 'time' else dim}")
    return float(np.diff(times).min())


def _duration(raw: xr.DataArray) -> str:
    dim = "frame" if "frame" in raw.dims else "time"
    if raw.sizes[dim] == 1:
        return "a single frame"
    period = _period(raw, dim)
    return f"{np.ptp(raw[dim].values) + period:.5g} s at {1 / period:.4g} Hz"


def _range_step(raw: xr.DataArray) -> float:
    if "range" in raw.dims:
        return spacing(raw, "range")
    sweep = require(raw, "slope") * spacing(raw, "fast_time") * raw.sizes["fast_time"]
    return float(SPEED_OF_LIGHT / (2 * sweep))


def _range_resolution(raw: xr.DataArray) -> str:
    pulsed = "slope" not in raw.coords
    return f"{_range_step(raw):.3g} m" + " between bins; the pulse may be wider" * pulsed


def _range_limits(raw: xr.DataArray) -> str:
    if "range" in raw.dims:
        near, far = require(raw, "range")[[0, -1]]
    else:
        near, far = 0, _range_step(raw) * raw.sizes["fast_time"] / (1 + (raw.dtype.kind != "c"))
    return f"{near:.3g} to {far:.3g} m"


def _pulse_period(raw: xr.DataArray) -> float:
    return _period(raw, "chirp" if "chirp" in raw.dims else "time")


def _top_speed(raw: xr.DataArray) -> float:
    return SPEED_OF_LIGHT / carrier(raw) / (4 * _pulse_period(raw))


def _velocity_resolution(raw: xr.DataArray) -> str:
    pulses = raw.sizes.get("chirp") or min(default_length(_pulse_period(raw)), raw.sizes["time"])
    over = "a burst" if "chirp" in raw.dims else "the default window"
    return f"{2 * _top_speed(raw) / pulses:.3g} m/s over {over} of {pulses} pulses"


def _health(raw: xr.DataArray) -> dict[str, str]:
    health = {"lost frames": "none found", "clipping": _clipping(raw), "short tail": "none"}
    if "fast_time" in raw.dims and raw.dtype.kind == "c":
        health["IQ order"] = _iq_order(raw)
    for key, note in raw.attrs.items():
        if key.startswith("health_"):
            health[key.removeprefix("health_").replace("_", " ").replace("iq", "IQ")] = note
    return health


def _rows_in_block(raw: xr.DataArray) -> int:
    return max(1, _BLOCK * len(raw) // raw.nbytes)


def _clipping(raw: xr.DataArray) -> str:
    if (full_scale := raw.attrs.get("full_scale")) is None:
        return "not checked, as the file states no full scale"
    clipped, step = 0, _rows_in_block(raw)
    for start in range(0, len(raw), step):
        block = raw.variable[start : start + step].values
        level = np.maximum(np.abs(block.real), np.abs(block.imag))
        clipped += int(np.count_nonzero(level >= 0.999 * full_scale))
    share = f"{100 * clipped / raw.size:.2g}%"
    return f"{clipped:,} samples ({share}) are at full scale" if clipped else "none"


def _iq_order(raw: xr.DataArray) -> str:
    """Echoes weaken with range, so most of their power is at low, positive beat frequency."""
    first = raw if raw.dims[0] == "fast_time" else raw[: _rows_in_block(raw)]
    chirps = first.transpose(..., "fast_time").values.reshape(-1, raw.sizes["fast_time"])[:1024]
    power = (np.abs(np.fft.fft(chirps)) ** 2).sum(axis=0)[1:]
    negative = power[(len(power) + 1) // 2 :].sum()
    if not negative > 0.8 * power.sum():
        return "plausible"
    return f"suspect: {negative / power.sum():.0%} of the power is at negative beat frequency"
