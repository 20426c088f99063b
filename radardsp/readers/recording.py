"""What every format's parser returns, and how it becomes labelled frames."""

import warnings
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import xarray as xr

from ..axes import coordinate
from ..frames import label
from ..radars import KINDS
from .settings import FIELDS


@dataclass(frozen=True)
class Recording:
    """Samples as a file holds them, with what it says about them."""

    format: str
    kind: str  # "uwb" or "fmcw"
    samples: xr.Variable
    stated: Mapping[str, float | None] = field(default_factory=dict)
    defaults: Mapping[str, float] = field(default_factory=dict)  # constants of the hardware
    slots: np.ndarray | None = None  # each frame's place on the radar's regular grid, from 0
    coords: Mapping[str, Any] = field(default_factory=dict)
    attrs: Mapping[str, Any] = field(default_factory=dict)
    losses: Mapping[str, str] = field(default_factory=dict)  # by topic: data that were left out

    def labelled(self, settings: Mapping[str, Any]) -> xr.DataArray:
        """Attach coordinates, with the user's settings over the file's over the hardware's."""
        stated = {name: value for name, value in self.stated.items() if value is not None}
        given = applicable(settings, self.kind, stated)
        unknown = dict.fromkeys(FIELDS[self.kind])
        radar = KINDS[self.kind](**{**unknown, **self.defaults, **stated, **given})
        frames = label(self.samples, radar).assign_coords(self.coords)
        losses = dict(self.losses)
        if self.slots is not None and (lost := int(self.slots[-1]) + 1 - len(self.slots)):
            frames = on_slots(frames, self.slots)
            losses["lost_frames"] = (
                f"{lost} of {lost + len(self.slots)} frames are missing, "
                "and are left as gaps in the time axis"
            )
        for note in losses.values():
            warnings.warn(note, stacklevel=4)
        health = {f"health_{topic}": note for topic, note in losses.items()}
        return frames.assign_attrs(self.attrs, format=self.format, **health)


def applicable(settings: Mapping[str, Any], kind: str, stated: Mapping[str, Any]) -> dict[str, Any]:
    """Return the radar's fields among the settings, for a file that states some of its own."""
    given = {name: value for name, value in settings.items() if name in FIELDS[kind]}
    foreign = sorted(set(settings) & set().union(*FIELDS.values()) - FIELDS[kind])
    if settings.get("kind", kind) != kind:
        foreign = [f"kind={settings['kind']!r}"]
    if "dims" in settings and stated:
        # These settings describe the bare matrices of a mixed folder, so they only fill holes.
        return {} if foreign else {name: given[name] for name in given.keys() - stated.keys()}
    if foreign:
        raise ValueError(
            f"{', '.join(foreign)} cannot apply to {kind.upper()} frames, "
            f"whose settings are {', '.join(sorted(FIELDS[kind]))}"
        )
    return given


def on_slots(frames: xr.DataArray, slots: np.ndarray) -> xr.DataArray:
    """Move evenly labelled frames to their slots, which opens a gap where one was dropped."""
    dim = "frame" if "frame" in frames.dims else "time"
    if dim not in frames.coords:
        return frames.assign_coords(slot=(dim, slots))  # kept until the rate is given
    return frames.assign_coords({dim: coordinate(dim, slots * float(frames[dim][1]))})
