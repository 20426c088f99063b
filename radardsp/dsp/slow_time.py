"""Where pulses and STFT windows fall on the regular grid of slow time, dropped frames included."""

from dataclasses import dataclass
from numbers import Real

import numpy as np
import xarray as xr

from ..axes import require

# A limb's speed is nearly steady for this long. Slow radars need longer to resolve any Doppler.
_WINDOW_SECONDS = 0.2
_WINDOW_PULSES = 16, 1024
_FEWEST_SPEEDS = 64


@dataclass(frozen=True)
class Timing:
    """Pulse ``i`` was sent at ``origin + step * slots[i]`` seconds."""

    origin: float
    step: float
    slots: np.ndarray


def timing(array: xr.DataArray, name: str) -> Timing:
    """Fit a regular grid to an axis, on which some values may be missing."""
    times = require(array, name)
    if times.size < 2:
        raise ValueError(f"this step needs more than one pulse, but {name} has {times.size} value")
    if times.dtype.kind not in "iuf":
        raise ValueError(f"{name} must be in seconds, not {times.dtype}")
    steps = np.diff(times.astype(float))
    if steps.min() > 0:
        single = steps[steps < 1.5 * steps.min()].mean()
        slots = np.concatenate([[0], np.rint(steps / single).astype(np.int64).cumsum()])
        step = float(times[-1] - times[0]) / slots[-1]
        if np.abs(times - times[0] - step * slots).max() < 0.05 * step:
            return Timing(float(times[0]), float(step), slots)
    joined = "; join separate recordings along 'sample'" if steps.min() <= 0 < steps.max() else ""
    raise ValueError(
        f"{name} must rise in even steps, apart from dropped frames, but its steps run from "
        f"{steps.min():g} to {steps.max():g} s{joined}"
    )


@dataclass(frozen=True)
class Windows:
    """Windows of ``length`` slots from each of ``starts``, padded to ``speeds`` Doppler bins."""

    length: int
    speeds: int
    starts: np.ndarray
    longest_gap: int


def plan_windows(slots: np.ndarray, length: int, hop: int) -> Windows:
    """Place a window at every ``hop`` where it meets no gap longer than a quarter of itself."""
    longest_gap = max(3, length // 4)
    breaks = np.flatnonzero(np.diff(slots) > longest_gap + 1)
    firsts, lasts = slots[np.r_[0, breaks + 1]], slots[np.r_[breaks, -1]]
    firsts = firsts + (slots[0] - firsts) % hop
    starts = np.concatenate(
        [
            np.arange(first, last - length + 2, hop)
            for first, last in zip(firsts, lasts, strict=True)
        ]
    )
    if not starts.size:
        raise ValueError(
            f"no window of {length} pulses fits between the recording's ends and gaps; "
            "give a shorter window=, in seconds"
        )
    speeds = max(1 << (length - 1).bit_length(), _FEWEST_SPEEDS)
    return Windows(length, speeds, starts, longest_gap)


def default_length(step: float) -> int:
    return int(np.clip(round(_WINDOW_SECONDS / step), *_WINDOW_PULSES))


def pulses_in(seconds: float, step: float, name: str, fewest: int) -> int:
    if not isinstance(seconds, Real) or not fewest - 0.5 < seconds / step < 2**40:
        raise ValueError(
            f"{name} is {seconds!r}, but must be a number of seconds, at least {fewest * step:.3g}"
        )
    return round(seconds / step)
