"""What every format's parser returns, and how it becomes labelled frames."""

import warnings
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from math import isclose
from typing import Any

import numpy as np
import xarray as xr

from ..axes import coordinate
from ..frames import label
from ..lazy import Decoder, lazy_variable
from ..radars import FMCW, KINDS
from . import limits
from .settings import FIELDS, Settings


class HealthWarning(UserWarning):
    """A finding about a recording, which is also kept in its ``attrs["health_*"]``."""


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

    def labelled(self, settings: Settings) -> xr.DataArray:
        """Attach coordinates. Keywords come first, then the file, radar.toml and the hardware."""
        stated = {name: value for name, value in self.stated.items() if value is not None}
        given, conflict = applicable(settings, self.kind, stated, self.defaults)
        unknown = dict.fromkeys(FIELDS[self.kind])
        radar = KINDS[self.kind](**{**unknown, **self.defaults, **stated, **given})
        samples, coords = self.samples, dict(self.coords)
        if stated and isinstance(radar, FMCW) and _is_continuous(samples, radar):
            samples = samples.isel(chirp=0)
            samples.dims = tuple("time" if dim == "frame" else dim for dim in samples.dims)
            radar = replace(radar, chirp_period=radar.frame_period, frame_period=None)
            coords = {name: coords[name] for name in coords.keys() - {"frame", "chirp"}}
        if "frame_period" in given:
            coords.pop("frame", None)
        frames = label(samples, radar).assign_coords(coords)
        losses = {**self.losses, **conflict}
        if self.slots is not None and (lost := int(self.slots[-1]) + 1 - len(self.slots)):
            frames = _on_slots(frames, self.slots)
            losses["lost_frames"] = (
                f"{lost} of {lost + len(self.slots)} frames are missing, "
                "and are left as gaps in the time axis"
            )
        for note in losses.values():
            warnings.warn(note, HealthWarning, stacklevel=4)
        health = {f"health_{topic}": note for topic, note in losses.items()}
        return frames.assign_attrs(self.attrs, format=self.format, **health)


def frames_on_disk(
    dims: Sequence[str],
    shape: Sequence[int],
    decode: Decoder,
    *,
    lazy: bool = True,
    live: bool = False,
) -> xr.Variable:
    """Decode a small capture now, and leave a large or live one to be decoded block by block."""
    if lazy and (first := decode(0, 1)).nbytes * shape[0] > (0 if live else limits.EAGER):
        return lazy_variable(dims, shape, first.dtype, decode)
    return xr.Variable(dims, decode(0, shape[0]))


def short_tail(rest: int, frame: int, unit: str) -> dict[str, str]:
    """Return the loss, if any, of a file that ends part of the way through a frame."""
    note = f"the file ends {rest} {unit} into a frame of {frame}; the whole frames are kept"
    return {"short_tail": note} if rest else {}


def _is_continuous(samples: xr.Variable, radar: FMCW) -> bool:
    """With one chirp a frame, slow time runs on at the frame rate."""
    return samples.sizes.get("chirp") == 1 and 0 < (radar.frame_period or 0) <= 2


def applicable(
    settings: Settings, kind: str, stated: Mapping[str, float], defaults: Collection[str] = ()
) -> tuple[dict[str, Any], dict[str, str]]:
    """Return the radar's fields that apply to a file, and a note if it contradicts radar.toml."""
    keywords, toml = settings.maps
    fields = FIELDS[kind]
    foreign = sorted(set().union(*FIELDS.values()).intersection(keywords) - fields)
    if keywords.get("kind", kind) != kind:
        foreign = [f"kind={keywords['kind']!r}"]
    if foreign:
        raise ValueError(
            f"{', '.join(foreign)} cannot apply to {kind.upper()} frames, "
            f"whose settings are {', '.join(sorted(fields))}"
        )
    offered = fields.intersection(toml) - set(keywords) if toml.get("kind", kind) == kind else set()
    differences = [
        f"{name} is {stated[name]:g} in the file and {toml[name]:g} in radar.toml"
        for name in sorted(offered.intersection(stated))
        if "dims" not in toml and not isclose(toml[name], stated[name], rel_tol=0.02)
    ]
    # Settings for bare matrices, or for another radar in the folder, leave this hardware's alone.
    held = {*stated, *defaults} if "dims" in toml or differences else set(stated)
    given = {name: settings[name] for name in fields.intersection(keywords) | (offered - held)}
    note = f"{'; '.join(differences)}. Only a keyword overrides the file"
    return given, {"settings": note} if differences else {}


def _on_slots(frames: xr.DataArray, slots: np.ndarray) -> xr.DataArray:
    """Move evenly labelled frames to their slots, which opens a gap where one was dropped."""
    dim = "frame" if "frame" in frames.dims else "time"
    if dim not in frames.coords:
        return frames.assign_coords(slot=(dim, slots))  # kept until the rate is given
    return frames.assign_coords({dim: coordinate(dim, slots * float(frames[dim][1]))})
