"""Write files whole or not at all."""

from collections.abc import Iterator
from contextlib import contextmanager
from os import PathLike
from pathlib import Path
from tempfile import TemporaryDirectory

FilePath = str | PathLike[str]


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
