"""Guards against files that are damaged, or too large to hold in memory."""

from collections.abc import Iterator
from contextlib import contextmanager

LARGEST = 4 * 2**30  # bytes, for the formats that are read whole
EAGER = 2**25  # bytes, up to which decoding once is cheaper than decoding block by block


def refuse_oversize(size: int) -> None:
    """Stop before reading more than ``LARGEST`` bytes at once."""
    if size > LARGEST:
        raise ValueError(
            f"it claims {size:,} bytes, but this format is read whole, up to {LARGEST:,}; "
            "if that size is true, split it, or save it as .npy with time as the first axis"
        )


@contextmanager
def damage_named(container: str) -> Iterator[None]:
    """Turn whatever a library raises on a damaged container into one kind of error."""
    try:
        yield
    except PermissionError:
        raise
    except Exception as error:
        raise ValueError(f"it cannot be read as {container}: {error}") from error
