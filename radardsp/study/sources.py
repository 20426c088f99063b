"""Decide which columns of a manifest name files, and open those files."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TypeVar

import pandas as pd

from ..terminal import progress_bar
from ..workers import Scheduler, spread
from .manifest import MAPS, SPAN, folded
from .pictures import is_picture

Content = TypeVar("Content")
Listings = dict[Path, dict[str, list[Path]]]  # by folder and folded name


def file_columns(table: pd.DataFrame) -> list[str]:
    """Return ``path``, the columns named after a map, and those that mostly name images."""
    return [
        name
        for name in table.columns.drop(["label", *SPAN], errors="ignore")
        if name in ("path", *MAPS) or table[name].map(is_picture).mean() > 0.5
    ]


def choose_columns(columns: list[str], views: Sequence[str] | None) -> list[str]:
    """Return the columns to read: ``path``, or one for each view."""
    if not columns:
        raise ValueError(
            "no column names the files; a manifest needs a 'path' column, or a column of images "
            f"for each view (such as {', '.join(MAPS)})"
        )
    if views and set(views) <= set(columns):
        return list(views)
    if "path" in columns:
        if not views and set(MAPS) & set(columns):
            raise ValueError(
                f"the columns {columns} name files both by path and by view; "
                "remove one kind, or choose with views="
            )
        return ["path"]
    if views:
        raise ValueError(f"views is {list(views)}, but the manifest has only {columns}")
    return columns


def open_all(
    files: pd.DataFrame,
    folder: Path,
    read: Callable[[Path], Content],
    *,
    scheduler: Scheduler,
    progress: bool,
) -> tuple[dict[str, Content], list[str]]:
    """Read each named file once, on all cores. Return the contents, and a line for each failure."""
    names = [name for name in pd.unique(files.to_numpy().ravel()) if name]
    results: dict[str, Content | Exception] = {}
    located, listings = [], Listings()
    for name in names:
        try:
            located.append((name, _locate(folder, name, listings)))
        except (OSError, ValueError) as error:
            results[name] = error

    def attempt(file: tuple[str, Path]) -> Content | Exception:
        try:
            return read(file[1])
        except (OSError, ValueError) as error:
            return ValueError(str(error))  # without the traceback, which holds the file's data

    def done(file: tuple[str, Path], result: Content | Exception) -> None:
        results[file[0]] = result
        advance()

    with progress_bar("Reading files", len(located), show=progress) as advance:
        spread(attempt, located, done, scheduler)
    found = [(name, results[name]) for name in names]
    contents = {name: result for name, result in found if not isinstance(result, Exception)}
    return contents, [
        f"{name} cannot be read: {why}" for name, why in found if name not in contents
    ]


def _locate(folder: Path, name: str, listings: Listings) -> Path:
    """Follow a path as Windows would, where the manifest may have been made: in any letter case."""
    if (folder / name).exists():
        return folder / name
    path = folder
    for part in Path(name).parts:
        if path not in listings:
            listing: dict[str, list[Path]] = {}
            for child in path.glob("*"):
                listing.setdefault(folded(child.name), []).append(child)
            listings[path] = listing
        matches = [path / part] if (path / part).exists() else listings[path].get(folded(part), [])
        if len(matches) != 1:
            raise FileNotFoundError(f"it is missing from {folder}")
        path = matches[0]
    return path
