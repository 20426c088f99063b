"""Turn a table and its opened files into a study."""

import warnings
from collections.abc import Sequence
from dataclasses import replace
from itertools import groupby

import numpy as np
import pandas as pd
import xarray as xr

from ..dsp.blocks import Blocks
from ..dsp.views import maps
from ..runtime import parallel_map
from ..terminal import progress_bar
from . import checks
from .grid import Grid, draw
from .manifest import MAPS, SPAN
from .pictures import Picture
from .recordings import Recording, default_grid
from .settings import Settings
from .spans import cut

_TIME_TOLERANCE = 1e-6  # s


def from_pictures(
    table: pd.DataFrame, pictures: Sequence[Sequence[Picture]], settings: Settings
) -> xr.DataArray:
    """Stack each row's pictures, in colour if any of them is."""
    channels = max(picture.pixels.shape[-1] for row in pictures for picture in row)
    shape = (len(pictures), len(pictures[0]), settings.size, settings.size, channels)
    images = np.empty(shape, np.float32)
    for sample, view in np.ndindex(shape[:2]):
        images[sample, view] = pictures[sample][view].pixels
    return _labelled(images if channels > 1 else images[..., 0], table, settings)


def from_recordings(
    table: pd.DataFrame, recordings: Sequence[Recording], settings: Settings, *, progress: bool
) -> xr.DataArray:
    """Cut each row's recording into samples, and draw each sample's maps on one grid."""
    views = settings.views or MAPS
    if not set(views) <= set(MAPS):
        raise ValueError(f"views is {list(views)}, but recordings give only {', '.join(MAPS)}")
    settings = replace(settings, views=views)
    samples, recordings = cut(table, recordings, settings)
    spans = samples[list(SPAN)].to_numpy()
    grid = _grid(spans[:, 1] - spans[:, 0], recordings, settings)
    images = np.empty((len(samples), len(views), settings.size, settings.size), np.float32)
    faults: dict[str, list[str]] = {}
    beyond: dict[str, float] = {}

    def fill(recording: Recording, raw: xr.DataArray, sample: int) -> None:
        start, end = spans[sample]
        try:
            power = maps(_between(raw, start, end), **settings.options)
            images[sample] = draw(power, views, grid, settings.size, start)
            if not settings.grid and (distance := _strongest_beyond(power["range_time"], grid)):
                beyond[recording.name] = distance
        except ValueError as error:
            faults.setdefault(str(error), []).append(f"{recording.name} ({start:g} to {end:g} s)")
        advance()

    def fill_all(members: list[int]) -> None:
        recording = recordings[members[0]]
        raw = recording.load()
        parallel_map(lambda sample: fill(recording, raw, sample), members)

    order = sorted(range(len(samples)), key=lambda sample: id(recordings[sample]))
    groups = [list(members) for _, members in groupby(order, lambda sample: id(recordings[sample]))]
    with progress_bar("Making maps", len(samples), show=progress) as advance:
        parallel_map(fill_all, groups)
    cautions = [
        f"the strongest return in {name} is at {distance:.1f} m, beyond the default grid's "
        f"{grid.far:.1f} m; if that is the person, pass gate=(near, far)"
        for name, distance in sorted(beyond.items())[:3]
    ]
    problems = [f"{cause}; in {_some(places)}" for cause, places in sorted(faults.items())]
    checks.report("the study", problems, cautions)
    study = _labelled(images, samples, replace(settings, grid=grid))
    return study.assign_attrs(simulated=1) if any(r.simulated for r in recordings) else study


def _grid(lengths: np.ndarray, recordings: Sequence[Recording], settings: Settings) -> Grid:
    longest = int(lengths.argmax())
    grid = settings.grid or default_grid(
        recordings, settings.window or lengths[longest], settings.options.get("gate")
    )
    sample = f"a sample of {recordings[longest].name} lasts {lengths[longest]:g} s"
    remedy = "cut long recordings with window=, or label their parts with start and end columns"
    if lengths[longest] > grid.duration + recordings[longest].step:
        raise ValueError(f"{sample}, but the grid holds {grid.duration:g} s; {remedy}")
    if lengths[longest] > 8 * np.median(lengths):
        warnings.warn(
            f"{sample}, which squeezes most others into an eighth of the image or less; {remedy}",
            stacklevel=2,
        )
    return grid


def _some(places: list[str], most: int = 20) -> str:
    """A wrong option fails every sample, and they need not all be named."""
    more = f" and {len(places) - most} more" if len(places) > most else ""
    return ", ".join(sorted(places)[:most]) + more


def _between(raw: xr.DataArray, start: float, end: float) -> xr.DataArray:
    blocks = Blocks(raw)
    first, stop = np.searchsorted(raw[blocks.slow].values + _TIME_TOLERANCE, [start, end])
    if first == stop:
        raise ValueError("there are no frames")
    return raw.isel({blocks.slow: slice(first, stop), **dict.fromkeys(blocks.kept, 0)})


def _strongest_beyond(range_time: xr.DataArray, grid: Grid) -> float | None:
    """Return the range of the strongest return, if it is past the grid and stands clear of it."""
    ranges = range_time["range"].values
    if ranges[-1] <= grid.far:
        return None
    power = range_time.transpose("range", "time").values.mean(axis=1)
    clear = power.max() > 4 * power[ranges <= grid.far].max(initial=0)
    return float(ranges[power.argmax()]) if clear else None


def _labelled(images: np.ndarray, table: pd.DataFrame, settings: Settings) -> xr.DataArray:
    columns = {
        name: ("sample", table[name].to_numpy(float), {"units": "s"})
        if name in SPAN
        else ("sample", table[name].to_numpy(str))
        for name in table.columns
    }
    return xr.DataArray(
        images,
        {"view": list(settings.views or ()), **columns},
        ("sample", "view", "y", "x", "channel")[: images.ndim],
        attrs=settings.attrs(),
    )
