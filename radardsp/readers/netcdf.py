"""Frames that ``rd.save`` wrote, which carry their own coordinates."""

from pathlib import Path

import numpy as np
import xarray as xr

from ..axes import SETTINGS, SPEED_OF_LIGHT, UNITS, spacing
from ..dsp.slow_time import timing
from ..storage import load
from .recording import Recording, applicable
from .settings import FIELDS, Settings


def read(path: Path, settings: Settings) -> xr.DataArray:
    """Return the saved frames, labelled again only where a setting is given."""
    frames = load(path)
    if isinstance(frames, xr.Dataset) and len(frames.data_vars) == 1:
        (frames,) = frames.data_vars.values()
    dims = set(frames.dims) if isinstance(frames, xr.DataArray) else set()
    if not dims & {"range", "fast_time"} or "velocity" in dims:
        raise ValueError("it holds neither raw frames nor range profiles; open it with rd.load")
    samples = {} if "live" in settings else {"the samples": frames}
    for name, values in {**samples, **frames.coords}.items():
        if values.dtype.kind in "fc" and not np.isfinite(values.values).all():
            raise ValueError(f"some values of {name} are not finite")
    frames.attrs.setdefault("format", "netCDF")
    if not settings.keys() - {"live"}:
        return frames
    kind = "fmcw" if "fast_time" in dims or "slope" in frames.coords else "uwb"
    stated, slots = _settings_in(frames, kind)
    given, _ = applicable(settings, kind, stated)
    changes = {
        name for name in given if not np.isclose(given[name], stated.get(name, np.nan), 1e-9, 0)
    }
    if not changes:
        return frames
    fresh = Recording(frames.format, kind, frames.variable, stated, slots=slots).labelled(settings)
    # A coordinate that no setting has changed stays as it was saved, with its own origin.
    changed = {name for name in UNITS if changes.intersection(SETTINGS.get(name, [name]))}
    kept = {name: frames[name].variable for name in frames.coords.keys() - changed - {"slot"}}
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
    try:
        pulses = timing(frames, slow)
    except ValueError:  # frames that were triggered by hand have no rate
        return stated, None
    if kind == "uwb":
        stated["prf"] = 1 / pulses.step
    else:
        stated["frame_period" if slow == "frame" else "chirp_period"] = pulses.step
    return stated, pulses.slots
