"""The physical grid that network images lie on, and how a map is drawn on it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import xarray as xr

from ..axes import require

DYNAMIC_RANGE = 40.0  # dB from black to white

_AXES = {
    "range_time": ("range", "time"),
    "doppler_time": ("velocity", "time"),
    "range_doppler": ("range", "velocity"),
}


@dataclass(frozen=True, kw_only=True)
class Grid:
    """The stretch of range, velocity and time that an image spans, edge to edge.

    Parameters
    ----------
    near, far
        Range at the bottom and at the top of an image, in metres.
    speed
        Velocity runs from ``-speed`` (approaching; bottom or left) to ``+speed``, in m/s.
    duration
        Seconds across an image. A shorter sample starts at the left and leaves the rest dark.

    Examples
    --------
    >>> Grid(near=0.5, far=6.5, speed=4.0, duration=5.0).limits("velocity")
    (-4.0, 4.0)
    """

    near: float = 0.0
    far: float
    speed: float
    duration: float

    def __post_init__(self) -> None:
        for name in ("near", "far", "speed", "duration"):
            object.__setattr__(self, name, float(getattr(self, name)))
            low = {"near": -np.inf, "far": self.near}.get(name, 0)
            if not low < getattr(self, name) < np.inf:
                raise ValueError(
                    f"{name} is {getattr(self, name)!r}, but must be finite and above {low:g}"
                )

    def limits(self, axis: str, start: float = 0.0) -> tuple[float, float]:
        """Return the edges of an axis, for a sample that begins at ``start`` seconds."""
        return {
            "range": (self.near, self.far),
            "velocity": (-self.speed, self.speed),
            "time": (start, start + self.duration),
        }[axis]


def draw(
    maps: Mapping[str, xr.DataArray], views: Sequence[str], grid: Grid, size: int, start: float
) -> list[np.ndarray]:
    """Return each view's top ``DYNAMIC_RANGE`` dB on the grid as 0..1, with the top row first.

    A pixel that holds several cells takes the strongest, so that no narrow peak is lost. Pixels
    between cells are interpolated, and those that the recording does not reach stay dark.
    """

    def in_pixels(power: xr.DataArray, axis: str) -> np.ndarray:
        low, high = grid.limits(axis, start)
        # The small shift keeps rounding from deciding the side of a cell on a pixel's edge.
        return (require(power, axis) - low) * (size / (high - low)) + 1e-6

    # Doppler windows are centred inside the recording, but stand for it up to its ends.
    recorded = _reached(in_pixels(maps["range_time"], "time"), size)
    images = []
    for view in views:
        values = maps[view].variable.transpose(*_AXES[view], ...).values
        if values.ndim > 2:  # one range-Doppler map for each burst
            values = values.mean(axis=2)
        weights = []
        for axis, name in enumerate(_AXES[view]):
            cells = in_pixels(maps[view], name)
            values, filled = _pool(values, axis, cells, size)
            reached = recorded if name == "time" else _reached(cells, size)
            weights.append(_interpolation(filled, size) * reached[:, None])
        images.append((weights[0] @ _levels(values) @ weights[1].T).clip(0, 1)[::-1])
    return images


def _levels(power: np.ndarray) -> np.ndarray:
    """Black is the noise, if that is within the range: an empty room is dark, not white."""
    if not power.any():
        return power
    levels = 1 + 10 / DYNAMIC_RANGE * np.log10(np.maximum(power / power.max(), 1e-6))
    noise = np.partition(levels, levels.size // 10, axis=None)[levels.size // 10]
    return levels - max(noise, 0)


def _pool(
    values: np.ndarray, axis: int, cells: np.ndarray, size: int
) -> tuple[np.ndarray, np.ndarray]:
    """Return the strongest cell of each pixel that has any, and the numbers of those pixels."""
    inside = slice(*np.searchsorted(cells, [0, size]))
    values = values[inside] if axis == 0 else values[:, inside]
    pixels, firsts = np.unique(cells[inside].astype(int), return_index=True)
    return np.maximum.reduceat(values, firsts, axis), pixels


def _interpolation(filled: np.ndarray, size: int) -> np.ndarray:
    """Return the (pixel, filled pixel) weights of linear interpolation."""
    order = np.arange(filled.size, dtype=np.float32)
    place = np.interp(np.arange(size), filled, order) if filled.size else np.zeros(size)
    return (1 - np.abs(place.astype(np.float32)[:, None] - order)).clip(0)


def _reached(cells: np.ndarray, size: int) -> np.ndarray:
    """Return which pixels hold a cell, or lie within one step of one."""
    reach = max(0.5, np.diff(cells).min()) if cells.size > 1 else size
    centres = np.arange(size) + 0.5
    return np.searchsorted(cells, centres + reach) > np.searchsorted(cells, centres - reach)
