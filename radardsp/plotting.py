"""Pictures of the maps, on their physical axes."""

import warnings
from collections.abc import Mapping
from typing import Any

import numpy as np
import xarray as xr
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.figure import Figure

import radardsp as rd

from .axes import require

_TITLES = {
    ("range", "velocity"): "Range-Doppler",
    ("range", "time"): "Range-time",
    ("velocity", "time"): "Doppler-time",
    ("range", "angle"): "Range-angle",
    ("range", "frequency"): "Micro-motion",
}
_LABELS = {
    "range": "Range (m)",
    "time": "Time (s)",
    "velocity": "Velocity (m/s), approaching < 0",
    "angle": "Angle (degrees), right > 0",
    "frequency": "Frequency (Hz)",
}
_MOST_PIXELS = 2000


def plot(
    maps: xr.DataArray | Mapping[str, xr.DataArray],
    *,
    dynamic_range: float = 40.0,
    title: str | None = None,
    ax: Axes | None = None,
) -> Figure:
    """Draw one map, or the dict from ``rd.maps`` side by side, and return the figure.

    Each map shows the top ``dynamic_range`` dB below its own peak: 40 dB keeps the limbs beside
    the torso. Lost frames are grey, and a map of each burst is averaged over them.
    The figure is not registered with pyplot; to show one map in a window, give a pyplot ``ax``.

    Examples
    --------
    >>> axes = {"range": [0.5, 1.0, 1.5], "time": [0.0, 0.1]}
    >>> figure = plot(xr.DataArray(np.ones((3, 2)), axes))  # then figure.savefig("map.png")
    >>> figure.axes[0].get_ylabel()
    'Range (m)'
    """
    panels = [maps] if isinstance(maps, xr.DataArray) else list(maps.values())
    if not dynamic_range > 0:
        raise ValueError(f"dynamic_range is {dynamic_range!r}, but must be a positive number of dB")
    if not panels or (ax is not None and len(panels) > 1):
        raise ValueError(f"there are {len(panels)} maps; give one with ax, or any number without")
    figure: Any = ax and ax.figure.figure  # the root, even from a subfigure
    places = [ax] if ax else []
    if ax is None:
        figure = Figure(figsize=(5 * len(panels), 4), layout="constrained")
        places = list(figure.subplots(1, len(panels), squeeze=False)[0])
    for power, place in zip(panels, places, strict=True):
        _draw(power, place, dynamic_range)
    if title:
        figure.suptitle(title, parse_math=False)
    return figure


def available_maps(raw: xr.DataArray, **options: Any) -> dict[str, xr.DataArray]:
    """Return all three maps, or range-time alone, with a warning, if Doppler cannot be had."""
    try:
        return rd.maps(raw, **options)
    except ValueError as error:
        maps = {"range_time": rd.range_time(raw, **options)}
        warnings.warn(f"only range-time is drawn: {error}", stacklevel=2)
        return maps


def _draw(power: xr.DataArray, ax: Axes, dynamic_range: float) -> None:
    power = power.mean("frame", keep_attrs=True) if "frame" in power.dims else power
    dims = next((dims for dims in _TITLES if set(dims) == set(power.dims)), None)
    if dims is None or power.dtype.kind == "c" or (power < 0).any():
        raise ValueError(
            "a map is power over range and time, velocity, angle or frequency, or velocity and "
            f"time, but this is {power.dtype} over {power.dims}; make maps with rd.maps(raw), and "
            "pick from other dimensions with isel"
        )
    rows, y_edges = _on_even_grid(power.transpose(*dims).values, require(power, dims[0]))
    columns, x_edges = _on_even_grid(rows.T, require(power, dims[1]))
    # Micro-motion is a multiple of the noise already, and an empty room must stay dark.
    over_noise, peak = "frequency" in dims, np.nanmax(columns) or 1
    image = ax.imshow(
        10 * np.log10(np.maximum(columns.T / (1 if over_noise else peak), 1e-30)),
        colormaps["magma"].with_extremes(bad="0.6"),
        vmin=0 if over_noise else -dynamic_range,
        vmax=max(dynamic_range, 10 * np.log10(peak)) if over_noise else 0,
        origin="lower",
        aspect="auto",
        extent=(*x_edges, *y_edges),
    )
    simulated = " (simulated)" if power.attrs.get("simulated") else ""
    ax.set(title=_TITLES[dims] + simulated, xlabel=_LABELS[dims[1]], ylabel=_LABELS[dims[0]])
    ax.locator_params(axis="x", nbins=6)
    reference = "above noise" if over_noise else "from peak"
    ax.figure.colorbar(image, ax=ax, label=f"Power (dB {reference})")


def _on_even_grid(rows: np.ndarray, places: np.ndarray) -> tuple[np.ndarray, tuple[float, float]]:
    """Average rows into evenly spaced pixels, with NaN in the gaps, and return the outer edges."""
    if (np.diff(places) <= 0).any():
        order = np.argsort(places)
        rows, places = rows[order], places[order]
    step = float(np.diff(places).min()) if len(places) > 1 else 1.0
    if not step > 0:
        raise ValueError("an axis holds one value twice; plot joined recordings one at a time")
    slots = np.rint((places - places[0]) / step).astype(np.int64)
    merged = int(slots[-1]) // _MOST_PIXELS + 1
    pixels, firsts, sizes = np.unique(slots // merged, return_index=True, return_counts=True)
    grid = np.full((pixels[-1] + 1, rows.shape[1]), np.nan, np.float32)
    grid[pixels] = np.add.reduceat(rows, firsts, dtype=np.float32) / sizes[:, None]
    low = float(places[0]) - step / 2
    return grid, (low, low + len(grid) * merged * step)
