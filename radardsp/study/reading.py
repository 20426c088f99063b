"""Read a study from a manifest or a folder."""

import warnings
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd
import xarray as xr

from ..files import FilePath
from ..readers.recording import HealthWarning
from ..workers import Scheduler
from . import checks
from .building import from_pictures, from_recordings
from .folders import list_folder
from .grid import Grid
from .manifest import SPAN, column_name, one_spelling, read_manifest, with_seconds
from .pictures import is_picture, read_picture
from .recordings import open_recording
from .settings import Settings
from .sources import choose_columns, file_columns, open_all
from .spans import span_faults

_KEEP_BYTES = 2**29  # of raw frames, between choosing the grid and making the maps


def read_study(
    source: FilePath,
    *,
    size: int = 80,
    by: str | None = "subject",
    views: Sequence[str] | None = None,
    pattern: str | None = None,
    grid: Grid | None = None,
    window: float | None = None,
    hop: float | None = None,
    cache: FilePath | None = None,
    scheduler: Scheduler = None,
    progress: bool = True,
    **options: Any,
) -> xr.DataArray:
    """Read labelled recordings or ready-made images into one array of network input.

    Parameters
    ----------
    source
        A CSV manifest with ``label`` and either ``path`` or one column of files for each view, and
        perhaps ``start`` and ``end`` in seconds; or a folder, with ``pattern``.
    size
        Pixels along each side of an image.
    by
        The column of groups that splits will keep apart. One recording under two groups is an
        error, and a class that only one group has is a warning. These checks are skipped with
        ``None``, and by default if there is no ``subject`` column.
    views
        Which maps or image columns to take, in order. By default all but ``micro_motion``, which
        shows breathing and needs samples of at least 10 s.
    pattern
        The paths below the folder, such as ``"{subject}/{label}_{take:d}.npy"``.
    grid
        The metres, m/s and seconds that an image of a recording spans. By default, what the
        radars see of the nearest 10 m and of speeds up to 6 m/s, over the longest sample.
    window, hop
        Cut each labelled span into samples of ``window`` seconds, every ``hop`` seconds (half a
        window by default). Without ``window``, each row is one sample.
    cache
        A folder that keeps each recording's maps, so that an interrupted call resumes.
    scheduler
        A Dask client, cluster or address. Its workers read the files, under the same paths.
    **options
        Passed to ``rd.maps``: ``chain``, ``clutter``, ``gate`` and so on.

    Returns
    -------
    Images in 0..1 as ``(sample, view, y, x)``, with a last ``channel`` if any is in colour. Along
    ``sample`` lie the manifest's columns and ``recording``, which is the same for samples of the
    same content. An image of a recording shows its own top 40 dB, down to its noise.

    Examples
    --------
    >>> import tempfile, radardsp as rd
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     for subject in range(2):
    ...         raw = rd.simulate.recording("sit_down", subject=subject)
    ...         rd.save(raw, f"{folder}/sit-{subject}.nc")
    ...     study = rd.read_study(folder, pattern="{label}-{subject}.nc", progress=False)
    >>> study.shape, study.subject.values.tolist()
    ((2, 3, 80, 80), ['0', '1'])
    """
    if views is not None:
        views = tuple(map(column_name, [views] if isinstance(views, str) else views))
    settings = Settings(size=size, views=views, grid=grid, window=window, hop=hop, options=options)
    table, folder = _table(Path(source), pattern)
    return from_table(
        table,
        folder,
        settings,
        source=source,
        by=by,
        required=["label"],
        cache=cache,
        scheduler=scheduler,
        progress=progress,
    )


def from_table(
    table: pd.DataFrame,
    folder: Path,
    settings: Settings,
    *,
    source: FilePath,
    by: str | None = None,
    required: Sequence[str] = (),
    cache: FilePath | None = None,
    scheduler: Scheduler = None,
    progress: bool = True,
) -> xr.DataArray:
    """Check and open the files that a `tidied` table names, and make the study."""
    columns = choose_columns(file_columns(table), settings.views)
    files, by = table[columns], _grouping(table, by)
    if columns != ["path"]:
        settings = replace(settings, views=tuple(columns))
    settings.refuse_too_many(files.size)
    of_pictures = files.map(is_picture).to_numpy().sum() > (files != "").to_numpy().sum() / 2
    if of_pictures:
        settings = _for_pictures(settings, columns)
    keep_bytes = _KEEP_BYTES / len(files)
    if scheduler is not None:  # workers start in other folders, and frames are slow to send
        folder, keep_bytes = folder.absolute(), 0

    def open_file(path: Path) -> Any:
        if is_picture(path.name) != of_pictures:
            raise ValueError("a study is made either of images or of recordings, not of both")
        if of_pictures:
            return read_picture(path, settings.size)
        return open_recording(path, folder, keep_bytes, doppler=settings.doppler)

    # The cautions below repeat these warnings with the name of each file.
    with warnings.catch_warnings(action="ignore", category=HealthWarning):
        contents, faults = open_all(
            files, folder, open_file, scheduler=scheduler, progress=progress
        )
    fingerprints = files.map(lambda name: contents[name].fingerprint if name in contents else name)
    table["recording"] = checks.recording_names(files, fingerprints)
    filled = dict.fromkeys([*required, *columns, *filter(None, [by])])
    faults += checks.empty_cells(table, list(filled))
    cautions = []
    if not of_pictures:
        cautions += [f"{name}: {note}" for name in contents for note in contents[name].health]
        faults += span_faults(table, [contents.get(name) for name in files.iloc[:, 0]])
        faults += [
            f"line {line} names several recordings, but a sample's maps come from one"
            for line in files.index[files.nunique(axis=1) > 1]
        ]
    if by:
        faults += checks.leaks(table, files, by)
        cautions += checks.lone_classes(table, by)
    checks.report(source, faults, cautions)
    if of_pictures:
        return from_pictures(table, [[contents[n] for n in row] for row in files.values], settings)
    recordings = [contents[name] for name in files.iloc[:, 0]]
    with warnings.catch_warnings(action="ignore", category=HealthWarning):
        return from_recordings(
            table, recordings, settings, cache=cache, scheduler=scheduler, progress=progress
        )


def _table(source: Path, pattern: str | None) -> tuple[pd.DataFrame, Path]:
    """Return the tidied rows, and the folder that their paths start from."""
    if not source.exists():
        raise FileNotFoundError(f"{source} does not exist")
    if source.is_dir() != bool(pattern):
        raise ValueError(
            f"{source} is a {'folder' if source.is_dir() else 'file'}; give either a manifest, or "
            'a folder and a pattern such as "{subject}/{label}_*.npy"'
        )
    table = list_folder(source, pattern) if pattern else read_manifest(source)
    return tidied(table), source if pattern else source.parent


def tidied(table: pd.DataFrame) -> pd.DataFrame:
    """Give paths forward slashes, values one spelling each, and times as numbers."""
    paths = file_columns(table)
    for name in table.columns.difference(SPAN):
        column = table[name]
        table[name] = column.str.replace("\\", "/") if name in paths else one_spelling(column)
    return with_seconds(table)


def _grouping(table: pd.DataFrame, by: str | None) -> str | None:
    if by is None or (by == "subject" and by not in table):
        return None
    if column_name(by) in table:
        return column_name(by)
    if by == "recording":  # never leaks, by construction
        return None
    raise ValueError(f"by is {by!r}, but the columns are {', '.join(table.columns)}")


def _for_pictures(settings: Settings, columns: list[str]) -> Settings:
    given = {"grid": settings.grid, "window": settings.window, **settings.options}
    if unusable := [name for name, value in given.items() if value is not None]:
        raise ValueError(f"{' and '.join(unusable)} can apply to recordings, but not to images")
    views = settings.views or ("image",)
    if len(views) != len(columns):
        raise ValueError(f"views is {list(views)}, but a 'path' column of images is one view")
    return replace(settings, views=views)
