"""How much of a grid a radar can fill."""

import json
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import xarray as xr

from .grid import Grid
from .recordings import Survey

_ATTRIBUTE = "reach"


class Reach(NamedTuple):
    near: float  # m
    far: float
    speed: float  # m/s, unambiguous


# For each limit: the views that show it, its unit, and the radar's settings that decide it.
_RANGE_VIEWS = {"range_time", "range_doppler", "micro_motion"}
_VELOCITY_VIEWS = {"doppler_time", "range_doppler"}
_LIMITS = {
    "near": (_RANGE_VIEWS, "range", "m", "range_start"),
    "far": (_RANGE_VIEWS, "range", "m", "sample_rate, with slope or the number of range bins"),
    "speed": (
        _VELOCITY_VIEWS,
        "velocity",
        "m/s",
        "prf and carrier_frequency, or chirp_period and start_frequency",
    ),
}


def reach_of(recording: Survey) -> Reach:
    """Rounded, so that the jitter of a radar's clock does not make it many radars."""
    return Reach(*(round(float(getattr(recording, name)), 3) for name in Reach._fields))


def reach_attrs(recordings: Iterable[Survey], names: Iterable[str]) -> dict[str, str]:
    """Record each different reach in a study, under the name of one recording that has it."""
    named = dict(zip(recordings, names, strict=True))
    distinct = {reach_of(recording): name for recording, name in named.items()}
    return {_ATTRIBUTE: json.dumps({name: reach for reach, name in distinct.items()})}


def study_reach(study: xr.DataArray) -> dict[str, Reach]:
    recorded = json.loads(study.attrs.get(_ATTRIBUTE, "{}"))
    return {name: Reach(*limits) for name, limits in recorded.items()}


def shortfalls(
    reach: Reach, known: Sequence[Reach], grid: Grid, size: int, views: Sequence[str]
) -> list[str]:
    """Describe where ``reach`` leaves a pixel or more of the grid dark.

    It need only fill as much as one of the ``known`` radars does.
    """

    def short_of(other: Reach) -> list[str]:
        found = []
        for name, (shown_in, axis, unit, settings) in _LIMITS.items():
            (low, high), outward = grid.limits(axis), -1 if name == "near" else 1
            given = getattr(reach, name)
            needed = outward * min(outward * getattr(limits, name) for limits in (grid, other))
            if shown_in.intersection(views) and outward * (needed - given) > (high - low) / size:
                found.append(
                    f"its {axis} {'starts' if name == 'near' else 'ends'} at {given:.3g} {unit}, "
                    f"but the grid needs {name}={needed:.3g} {unit} (set by {settings})"
                )
        return found

    return min(map(short_of, known or [Reach(grid.near, grid.far, grid.speed)]), key=len)
