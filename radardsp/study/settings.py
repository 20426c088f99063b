"""Everything that decides a study's pixels, and its record in the study's attrs."""

import json
from dataclasses import asdict, dataclass
from numbers import Integral
from typing import Any

import xarray as xr

from ..dsp.views import maps, range_time
from ..vitals.micro_motion import micro_motion
from .empty_room import from_record, to_record
from .grid import Grid

_ATTRIBUTE = "study_settings"
_VERSION = 1
_MAX_SIZE = 2048
_MAX_BYTES = 2**35


@dataclass(frozen=True, kw_only=True)
class Settings:
    """The arguments of ``read_study`` that have these names."""

    size: int
    views: tuple[str, ...] | None = None
    grid: Grid | None = None
    window: float | None = None
    hop: float | None = None
    options: dict[str, Any]  # for rd.maps

    def __post_init__(self) -> None:
        if not isinstance(self.size, Integral) or not 2 <= self.size <= _MAX_SIZE:
            raise ValueError(f"size is {self.size!r}, but must be 2 to {_MAX_SIZE} whole pixels")
        if self.views is not None and not 0 < len(self.views) == len(set(self.views)):
            raise ValueError(f"views is {list(self.views)}, but must name each view once")
        if not isinstance(self.grid, Grid | None):
            raise TypeError(f"grid is {self.grid!r}, but must be an rd.Grid")
        if self.window is not None and not 0 < self.window < float("inf"):
            raise ValueError(f"window is {self.window!r}, but must be a positive number of seconds")
        if self.hop is not None and not 0 < self.hop <= (self.window or 0):
            raise ValueError(
                f"hop is {self.hop!r}, but must be above 0 and at most window ({self.window}), "
                "or parts of the recordings would be left out"
            )

    @property
    def doppler(self) -> bool:
        """Whether any view of a recording needs velocity."""
        return not self.views or not set(self.views) <= {"range_time", "micro_motion"}

    def maps(self, frames: xr.DataArray) -> dict[str, xr.DataArray]:
        """Return what `draw` needs for the views of one sample's raw frames or profiles."""
        if self.doppler:
            found = maps(frames, **self.options)
        else:
            found = {"range_time": range_time(frames, **self.options)}
        if "micro_motion" in (self.views or ()):
            found["micro_motion"] = micro_motion(frames, gate=self.options.get("gate"))
        return found

    def refuse_too_many(self, images: float) -> None:
        """Stop before a study is made that no workstation could hold."""
        if (needed := 4.0 * images * max(self.size, 32) ** 2) > _MAX_BYTES:
            raise ValueError(
                f"{images:,.0f} images of size {self.size} would take {needed / 2**30:,.0f} GiB, "
                f"above the limit of {_MAX_BYTES >> 30} GiB; use a smaller size, or a longer hop"
            )

    def attrs(self) -> dict[str, Any]:
        options = {
            name: to_record(value) if isinstance(value, xr.DataArray) else value
            for name, value in self.options.items()
        }
        record = {name: value for name, value in vars(self).items() if name != "options"}
        record |= {"grid": self.grid and asdict(self.grid), **options, "version": _VERSION}
        return {_ATTRIBUTE: json.dumps(record, default=lambda number: number.tolist())}


def study_settings(study: xr.DataArray) -> dict[str, Any]:
    """Return the arguments with which ``read_study`` makes other files into the same input.

    They are read from ``study.attrs["study_settings"]``, a versioned JSON text. An empty-room
    recording comes back as its mean pulse, which is all that is subtracted.

    Examples
    --------
    >>> import radardsp as rd
    >>> study = rd.simulate.study(subjects=1, takes=1, actions=["sit_down"], progress=False)
    >>> study_settings(study)["grid"].duration
    5.0
    """
    if _ATTRIBUTE not in study.attrs:
        raise ValueError(f"the array has no {_ATTRIBUTE!r} attribute; rd.read_study sets it")
    record = json.loads(study.attrs[_ATTRIBUTE])
    if (version := record.pop("version", None)) != _VERSION:
        raise ValueError(
            f"the study's settings have version {version!r}, but this radardsp reads {_VERSION}"
        )
    if isinstance(record.get("clutter"), dict):
        record["clutter"] = from_record(record["clutter"])
    return record | {"grid": record["grid"] and Grid(**record["grid"])}
