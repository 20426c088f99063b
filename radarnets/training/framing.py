"""Which part of a study's image each pixel of the network's input shows."""

from typing import Any

import numpy as np

from radardsp.study.grid import AXES

from .recipes import Recipe

Axes = tuple[str, ...]  # what the rows and the columns stand for
UNKNOWN: Axes = "unknown", "unknown"
_FEWEST_PIXELS = 32


def axes_of(view: str, pictures: np.ndarray | None = None) -> Axes:
    """The axes that a view's name tells of, turned to suit ready-made ``pictures`` of it.

    People plot range-Doppler maps either way round. What differs between pictures, in any colours,
    gathers about the middle of the velocity axis. Only a clear case is turned.
    """
    axes = AXES.get(view, UNKNOWN)
    if view != "range_doppler" or pictures is None:
        return axes
    change = pictures.var(0).sum(-1)
    upwards, across = (
        profile @ abs(np.linspace(-1, 1, len(profile)))
        for profile in (change.sum(1), change.sum(0))
    )
    return axes[::-1] if upwards < across / 2 else axes


def edges(recipe: Recipe, axes: Axes, shape: tuple[int, ...]) -> list[np.ndarray]:
    """For rows and for columns: the input pixels' edges, in image pixels from the middle."""
    found = []
    for axis, length in zip(axes, shape, strict=False):
        pixels = max(round(recipe.resolution * length), min(length, _FEWEST_PIXELS))
        even = np.linspace(-length / 2, length / 2, pixels + 1)
        if axis == "velocity" and (zoom := recipe.velocity_zoom):
            even = np.sinh(zoom * even / even[-1]) / np.sinh(zoom) * even[-1]
        found.append(even.astype(np.float32))
    return found


def framing(recipe: Recipe, axes: Axes, shape: tuple[int, ...]) -> list[np.ndarray]:
    """The two matrices with which ``rows @ image @ columns.T`` is what the network is shown."""
    pairs = zip(edges(recipe, axes, shape), shape, strict=False)
    return [resampling(own, length) for own, length in pairs]


def resampling(edges: Any, length: int) -> Any:
    """Matrices that average each stretch between edges, or interpolate if it is under a pixel.

    Beyond the image lies the dark floor. ``edges`` may be a numpy or a JAX array, with batch axes.
    """
    low, high = edges[..., :-1, None], edges[..., 1:, None]
    width = (high - low).clip(1)
    distance = abs((low + high) / 2 - (np.arange(length, dtype=np.float32) - (length - 1) / 2))
    return ((width + 1) / 2 - distance).clip(0, 1) / width
