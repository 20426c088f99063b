"""The physical grid that network images lie on, and how a map is drawn on it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import xarray as xr

from ..axes import require
from ..runtime import kernel
from ..vitals.micro_motion import BAND

DYNAMIC_RANGE = 40.0  # dB from black to white

AXES = {
    "range_time": ("range", "time"),
    "doppler_time": ("velocity", "time"),
    "range_doppler": ("range", "velocity"),
    "micro_motion": ("range", "frequency"),
}
VIEWS = tuple(AXES)  # that a recording can give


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
            "frequency": BAND,
        }[axis]


def draw(
    maps: Mapping[str, xr.DataArray], views: Sequence[str], grid: Grid, size: int, start: float
) -> list[np.ndarray]:
    """Return each view's top ``DYNAMIC_RANGE`` dB on the grid as 0..1, with the top row first.

    A pixel that holds several cells takes the strongest, so that no narrow peak is lost. Pixels
    between cells are interpolated, and those that the recording does not reach stay dark.
    Micro-motion has a fixed scale instead, above the noise.
    """

    def in_pixels(power: xr.DataArray, axis: str) -> np.ndarray:
        low, high = grid.limits(axis, start)
        # The small shift keeps rounding from deciding the side of a cell on a pixel's edge.
        return (require(power, axis) - low) * (size / (high - low)) + 1e-6

    # Doppler windows are centred inside the recording, but stand for it up to its ends.
    recorded = _reached(in_pixels(maps["range_time"], "time"), size)
    images = []
    for view in views:
        values = maps[view].variable.transpose(*AXES[view], ...).values
        if values.ndim > 2:  # one range-Doppler map for each burst
            values = values.mean(axis=2)
        weights = {}
        # The axis whose cells lie furthest apart in memory goes first: its maxima vectorise.
        for axis in np.argsort(values.strides)[::-1]:
            name = AXES[view][axis]
            cells = in_pixels(maps[view], name)
            values, filled = _pool(values, axis, cells, size)
            reached = recorded if name == "time" else _reached(cells, size)
            weights[axis] = _interpolation(filled, size) * reached[:, None]
        levels = _above_noise(values) if view == "micro_motion" else _levels(values)
        images.append((weights[0] @ levels @ weights[1].T).clip(0, 1)[::-1])
    return images


def _levels(power: np.ndarray) -> np.ndarray:
    """Black is the noise, if that is within the range: an empty room is dark, not white."""
    if not power.any():
        return power
    levels = 1 + 10 / DYNAMIC_RANGE * np.log10(np.maximum(power / power.max(), 1e-6))
    noise = np.partition(levels, levels.size // 10, axis=None)[levels.size // 10]
    return levels - max(noise, 0)


def _above_noise(ratio: np.ndarray) -> np.ndarray:
    """Noise seldom passes 6 dB, which is black. 15 dB is already a third of white, at 60 dB."""
    decibels = 10 * np.log10(np.maximum(ratio / 4, 1))
    return np.log1p(decibels / 10) / np.float32(np.log1p(54 / 10))


def _pool(
    values: np.ndarray, axis: int, cells: np.ndarray, size: int
) -> tuple[np.ndarray, np.ndarray]:
    """Return the strongest cell of each pixel that has any, and the numbers of those pixels."""
    inside = slice(*np.searchsorted(cells, [0, size]))
    rows = np.ascontiguousarray((values.T if axis else values)[inside], np.float32)
    pixels, firsts = np.unique(cells[inside].astype(int), return_index=True)
    pooled = np.zeros((pixels.size, rows.shape[1]), np.float32)
    _strongest(rows, np.append(firsts, len(rows)), pooled)
    return pooled.T if axis else pooled, pixels


@kernel
def _strongest(rows: np.ndarray, edges: np.ndarray, out: np.ndarray) -> None:
    for pixel in range(len(out)):
        for row in range(edges[pixel], edges[pixel + 1]):
            for k in range(rows.shape[1]):
                out[pixel, k] = max(out[pixel, k], rows[row, k])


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
