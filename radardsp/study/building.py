"""Turn a table and its opened files into a study."""

import warnings
from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd
import xarray as xr

from ..cache import Cache
from ..dsp.blocks import Blocks
from ..files import FilePath
from ..runtime import parallel_map
from ..terminal import progress_bar
from ..workers import Scheduler, spread
from . import checks
from .grid import VIEWS, Grid, draw
from .manifest import MAPS, SPAN
from .pictures import Picture
from .reach import reach_attrs
from .recordings import Survey, default_grid
from .settings import Settings
from .spans import cut

_TIME_TOLERANCE = 1e-6  # s
_BEYOND = (
    "the strongest return is beyond the default grid; if it is a person, pass gate=(near, far)"
)
_IN_A_GAP = "windows that lost too many frames to give a map are left out"
_CAUTIONS = _BEYOND, _IN_A_GAP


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
    table: pd.DataFrame,
    recordings: Sequence[Survey],
    settings: Settings,
    *,
    cache: FilePath | None = None,
    scheduler: Scheduler = None,
    progress: bool,
) -> xr.DataArray:
    """Cut each row's recording into samples, and draw each sample's maps on one grid."""
    views = settings.views or MAPS
    if not set(views) <= set(VIEWS):
        raise ValueError(f"views is {list(views)}, but recordings give only {', '.join(VIEWS)}")
    settings = replace(settings, views=views)
    samples, recordings = cut(table, recordings, settings)
    spans = samples[list(SPAN)].to_numpy()
    grid = _grid(spans[:, 1] - spans[:, 0], recordings, settings)
    images = np.empty((len(samples), len(views), settings.size, settings.size), np.float32)
    members: dict[Survey, list[int]] = {}
    for sample, recording in enumerate(recordings):
        members.setdefault(recording, []).append(sample)
    findings = np.full(len(samples), "", object)
    kept = Cache(cache, "maps", "radardsp", settings, grid)

    def key(recording: Survey, spans: np.ndarray) -> tuple[object, ...]:
        return recording.fingerprint, recording.stamp, spans

    with progress_bar("Making maps", len(samples), show=progress) as advance:

        def fill(recording: Survey, drawn: dict[str, np.ndarray]) -> None:
            rows = members[recording]
            images[rows], findings[rows] = drawn["images"], drawn["findings"]
            advance(len(rows))

        def done(part: tuple[Survey, np.ndarray], drawn: dict[str, np.ndarray]) -> None:
            if set(drawn["findings"]) <= {"", *_CAUTIONS}:
                kept.put(key(*part), drawn)
            fill(part[0], drawn)

        missing = []
        for recording, rows in members.items():
            if drawn := kept.get(key(recording, spans[rows])):
                fill(recording, drawn)
            else:
                missing.append((recording, spans[rows]))
        spread(partial(_draw_spans, settings, grid), missing, done, scheduler)
    found = {
        text: f"{text}: {_some(rows)}"
        for text, rows in samples.groupby(findings, sort=False)
        if text
    }
    cautions = [found.pop(text) for text in _CAUTIONS if text in found]
    checks.report("the study", list(found.values()), cautions)
    study = _labelled(images, samples, replace(settings, grid=grid))
    study = study.assign_attrs(reach_attrs(recordings, samples["recording"]))
    if _IN_A_GAP in findings:
        study = study.isel(sample=findings != _IN_A_GAP)
    return study.assign_attrs(simulated=1) if any(r.simulated for r in members) else study


def _draw_spans(
    settings: Settings, grid: Grid, part: tuple[Survey, np.ndarray]
) -> dict[str, np.ndarray]:
    """Return the images of one recording's samples, and each one's fault, caution or ``""``."""
    (recording, spans), views = part, settings.views or ()
    raw = recording.load()
    images = np.zeros((len(spans), len(views), settings.size, settings.size), np.float32)

    def fill(sample: int) -> str:
        start, end = spans[sample]
        frames = _between(raw, start, end)
        try:
            power = settings.maps(frames)
            images[sample] = draw(power, views, grid, settings.size, start)
        except ValueError as error:
            expected = (end - start) / recording.step
            in_a_gap = settings.window and frames.sizes[Blocks(raw).slow] < expected - 1
            return _IN_A_GAP if in_a_gap else str(error)
        beyond = not settings.grid and _strongest_is_beyond(power["range_time"], grid)
        return _BEYOND if beyond else ""

    return {"findings": np.array(parallel_map(fill, range(len(spans)))), "images": images}


def _grid(lengths: np.ndarray, recordings: Sequence[Survey], settings: Settings) -> Grid:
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


def _some(samples: pd.DataFrame, most: int = 20) -> str:
    """A wrong option fails every sample, and they need not all be named."""
    places = samples[["recording", *SPAN]].head(most).to_numpy()
    more = f" and {len(samples) - most} more" if len(samples) > most else ""
    return ", ".join(f"{name} ({start:g} to {end:g} s)" for name, start, end in places) + more


def _between(raw: xr.DataArray, start: float, end: float) -> xr.DataArray:
    blocks = Blocks(raw)
    first, stop = np.searchsorted(raw[blocks.slow].values, np.array([start, end]) - _TIME_TOLERANCE)
    return raw.isel({blocks.slow: slice(first, stop), **dict.fromkeys(blocks.kept, 0)})


def _strongest_is_beyond(range_time: xr.DataArray, grid: Grid) -> bool:
    beyond = range_time["range"].values > grid.far
    if not beyond.any():
        return False
    power = range_time.transpose("range", "time").values.mean(axis=1)
    return power[beyond].max() > 4 * power[~beyond].max(initial=0)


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
