"""Turn an array of raw samples and a radar's settings into labelled frames."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict
from typing import Any

import numpy as np
import xarray as xr
from numpy.typing import ArrayLike

from .axes import SPEED_OF_LIGHT, coordinate
from .radars import FMCW, UWB, Radar

_CORE_DIMS: dict[type, list[tuple[str, ...]]] = {
    UWB: [("time", "range")],
    FMCW: [("time", "fast_time"), ("frame", "chirp", "fast_time")],
}
_RESERVED = {"time", "range", "fast_time", "frame", "chirp", "velocity"}


def from_array(array: ArrayLike, radar: Radar, *, dims: Sequence[str]) -> xr.DataArray:
    """Label raw samples with physical coordinates, as float32 or complex64.

    ``dims`` names the array's axes. UWB frames have ``time`` and ``range``. An FMCW beat signal has
    ``time`` and ``fast_time`` if it is continuous, and ``frame``, ``chirp`` and ``fast_time`` if it
    comes in bursts. Any others, such as ``tx`` and ``rx``, may stand anywhere. An FMCW radar's
    transmitters are taken to fire in turn, evenly; assign ``tx_delay`` in seconds if they do not.
    A Dask array stays lazy.

    Examples
    --------
    >>> uwb = UWB(carrier_frequency=4.3e9, sample_rate=16.387e9, prf=240.0)
    >>> float(from_array(np.zeros((241, 64)), uwb, dims=("time", "range")).time[-1])
    1.0
    """
    lazy = hasattr(array, "__dask_graph__") and not isinstance(array, xr.DataArray)
    samples: Any = array if lazy else np.asarray(array)
    if samples.dtype.kind not in "iufc":
        raise ValueError(f"samples must be numbers, not {samples.dtype}")
    if isinstance(dims, str) or len(set(dims)) != len(dims) or len(dims) != samples.ndim:
        raise ValueError(f"dims is {dims!r}, but must name each axis of shape {samples.shape} once")
    with np.errstate(over="ignore"):
        samples = samples.astype(
            np.complex64 if np.iscomplexobj(samples) else np.float32, copy=False
        )
    frames = label(xr.Variable(tuple(dims), samples), radar)
    if lazy:  # its samples are checked as they are computed
        return frames
    finite = np.isfinite(samples)
    if not finite.all():
        first = dict(zip(dims, np.argwhere(~finite)[0].tolist(), strict=True))
        raise ValueError(f"{(~finite).sum()} samples are not finite; the first is at index {first}")
    return frames


def label(samples: xr.Variable, radar: Radar) -> xr.DataArray:
    """Attach every coordinate that the known settings give, without reading the samples."""
    if not isinstance(radar, Radar):
        raise TypeError(f"radar is {radar!r}, but must be an rd.UWB or an rd.FMCW")
    sizes = {str(dim): size for dim, size in samples.sizes.items()}
    layouts = _CORE_DIMS[type(radar)]
    if _RESERVED.intersection(sizes) not in map(set, layouts):
        raise ValueError(
            f"dims is {samples.dims}, but {type(radar).__name__} frames need "
            + " or ".join(map(str, layouts))
        )
    if not samples.size:
        raise ValueError(f"the array is empty: its sizes are {sizes}")
    values = _uwb_axes(radar, sizes) if isinstance(radar, UWB) else _fmcw_axes(radar, sizes)
    unknown = [name for name, value in asdict(radar).items() if value is None]
    if "frame" not in sizes and "frame_period" in unknown:
        unknown.remove("frame_period")
    coords = {name: coordinate(name, value) for name, value in values.items() if value is not None}
    if isinstance(radar, FMCW) and radar.chirp_period and "tx" in sizes:
        turns = np.arange(sizes["tx"]) / sizes["tx"]
        coords["tx_delay"] = xr.Variable("tx", radar.chirp_period * turns, {"units": "s"})
    attrs = {"unknown_settings": " ".join(unknown)} if unknown else {}
    return xr.DataArray(samples, coords, attrs=attrs)


def _uwb_axes(radar: UWB, sizes: Mapping[str, int]) -> dict[str, ArrayLike | None]:
    axes: dict[str, ArrayLike | None] = {"carrier_frequency": radar.carrier_frequency}
    if radar.prf:
        axes["time"] = np.arange(sizes["time"]) / radar.prf
    if radar.sample_rate and radar.range_start is not None:
        step = SPEED_OF_LIGHT / (2 * radar.sample_rate)
        axes["range"] = radar.range_start + step * np.arange(sizes["range"])
    return axes


def _fmcw_axes(radar: FMCW, sizes: Mapping[str, int]) -> dict[str, ArrayLike | None]:
    _check_timing(radar, sizes)
    steps = {
        "fast_time": radar.sample_rate and 1 / radar.sample_rate,
        "time": radar.chirp_period,
        "chirp": radar.chirp_period,
        "frame": radar.frame_period,
    }
    axes = {
        dim: step * np.arange(sizes[dim]) for dim, step in steps.items() if step and dim in sizes
    }
    return {"start_frequency": radar.start_frequency, "slope": radar.slope, **axes}


def _check_timing(radar: FMCW, sizes: Mapping[str, int]) -> None:
    if not radar.chirp_period:
        return
    rounding = 1 + 1e-6
    samples, chirps = sizes["fast_time"], sizes.get("chirp")
    if radar.sample_rate and samples / radar.sample_rate > radar.chirp_period * rounding:
        raise ValueError(
            f"{samples} samples at sample_rate {radar.sample_rate:g} Hz last "
            f"{samples / radar.sample_rate:g} s, longer than chirp_period {radar.chirp_period:g} s"
        )
    if (
        chirps
        and radar.frame_period
        and chirps * radar.chirp_period > radar.frame_period * rounding
    ):
        raise ValueError(
            f"{chirps} chirps at chirp_period {radar.chirp_period:g} s last "
            f"{chirps * radar.chirp_period:g} s, longer than frame_period {radar.frame_period:g} s"
        )
