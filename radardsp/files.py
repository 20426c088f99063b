"""Write files whole or not at all."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from os import PathLike
from os.path import normpath
from pathlib import Path
from tempfile import TemporaryDirectory

FilePath = str | PathLike[str]

_LOCK, _COMPLETE = ".lock", ".complete"


def absolute(path: FilePath) -> Path:
    """Without ``..``, but with its links, since side files lie where the user sees the file."""
    return Path(normpath(Path(path).absolute()))


def refuse_existing(path: FilePath, *, overwrite: bool) -> None:
    """Stop before any work is done whose result could not be written."""
    if not overwrite and Path(path).exists():
        raise FileExistsError(
            f"{path} exists; choose another name, or pass overwrite=True (--overwrite)"
        )


@contextmanager
def atomic(path: FilePath, *, overwrite: bool) -> Iterator[Path]:
    """Yield a temporary path that takes the place of ``path`` once the block has succeeded."""
    path = Path(path)
    refuse_existing(path, overwrite=overwrite)
    path.parent.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(dir=path.parent, prefix=".partial-") as folder:
        partial = Path(folder, path.name)
        yield partial
        refuse_existing(path, overwrite=overwrite)
        partial.replace(path)


@contextmanager
def together(folder: FilePath, names: Sequence[str], *, overwrite: bool) -> Iterator[list[Path]]:
    """Like `atomic`, for files of one folder that must all be replaced or none."""
    with exclusive(folder):
        for name in names:
            refuse_existing(Path(folder, name), overwrite=overwrite)
        with atomic(Path(folder, _COMPLETE), overwrite=False) as partial:
            partial.mkdir()
            yield [partial / name for name in names]
        _move_in(Path(folder))


@contextmanager
def exclusive(folder: FilePath) -> Iterator[None]:
    """Keep other runs out of a folder. The lock ends with its process, however that ends.

    Calls may nest. A folder that is made here and stays empty is removed again.
    """
    from filelock import FileLock, Timeout  # not part of the light install

    folder = Path(folder)
    made = [path for path in (folder, *folder.parents) if not path.exists()]
    folder.mkdir(parents=True, exist_ok=True)
    lock = FileLock(folder.resolve() / _LOCK, is_singleton=True)
    try:
        lock.acquire(blocking=False)
    except Timeout:
        raise BlockingIOError(
            f"another run is writing to {folder}; wait for it, or choose another folder"
        ) from None
    try:
        _move_in(folder)
        yield
    finally:
        if lock.lock_counter == 1:
            with suppress(OSError):
                Path(lock.lock_file).unlink()
        lock.release()
        with suppress(OSError):
            for path in made:
                path.rmdir()


def _move_in(folder: Path) -> None:
    """End the last step of `together`, which a kill may have cut short."""
    if (complete := folder / _COMPLETE).exists():
        for path in sorted(complete.iterdir()):
            path.replace(folder / path.name)
        complete.rmdir()
