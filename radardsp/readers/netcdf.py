"""Frames that ``rd.save`` wrote, which carry their own coordinates."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr

from ..axes import SPEED_OF_LIGHT, UNITS, spacing
from ..storage import load
from .recording import Recording, applicable
from .settings import FIELDS


def read(path: Path, settings: Mapping[str, Any]) -> xr.DataArray:
    """Return the saved frames, labelled again only where a setting is given."""
    frames = load(path)
    if isinstance(frames, xr.Dataset) and len(frames.data_vars) == 1:
        (frames,) = frames.data_vars.values()
    dims = set(frames.dims) if isinstance(frames, xr.DataArray) else set()
    if not dims & {"range", "fast_time"} or "velocity" in dims:
        raise ValueError("it holds neither raw frames nor range profiles; open it with rd.load")
    for name, values in {"the samples": frames, **frames.coords}.items():
        if values.dtype.kind in "fc" and not np.isfinite(values.values).all():
            raise ValueError(f"some values of {name} are not finite")
    frames.attrs.setdefault("format", "netCDF")
    if not settings:
        return frames
    kind = "fmcw" if "fast_time" in dims or "slope" in frames.coords else "uwb"
    stated, slots = _settings_in(frames, kind)
    given = applicable(settings, kind, stated)
    if all(
        name in stated and np.isclose(value, stated[name], 1e-9, 0) for name, value in given.items()
    ):
        return frames
    fresh = Recording(frames.format, kind, frames.variable, stated, slots=slots).labelled(given)
    kept = {name: values for name, values in frames.coords.items() if name not in {*UNITS, "slot"}}
    frames.attrs.pop("unknown_settings", None)
    return fresh.assign_coords(kept).assign_attrs(frames.attrs)


def _settings_in(frames: xr.DataArray, kind: str) -> tuple[dict[str, float], np.ndarray | None]:
    """Recover the radar's settings, and each frame's slot, from the coordinates."""
    stated = {name: float(frames[name]) for name in FIELDS[kind] if name in frames.coords}
    axes = {dim for dim in frames.dims if dim in frames.coords and frames.sizes[dim] > 1}
    if "range" in axes and kind == "uwb":
        stated["range_start"] = float(frames.range[0])
        stated["sample_rate"] = SPEED_OF_LIGHT / (2 * spacing(frames, "range"))
    if "fast_time" in axes:
        stated["sample_rate"] = 1 / spacing(frames, "fast_time")
    if "chirp" in axes:
        stated["chirp_period"] = spacing(frames, "chirp")
    slow = "frame" if "frame" in frames.dims else "time"
    if slow not in axes:
        return stated, frames.slot.values if "slot" in frames.coords else None
    times = frames[slow].values - frames[slow].values[0]
    step = float(np.diff(times).min())
    if kind == "uwb":
        stated["prf"] = 1 / step
    else:
        stated["frame_period" if slow == "frame" else "chirp_period"] = step
    return stated, np.rint(times / step).astype(np.int64)
