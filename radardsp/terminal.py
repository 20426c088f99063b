"""What both command lines show: progress, warnings and errors, all on standard error."""

import sys
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial

from rich.console import Console
from rich.progress import Progress, TimeElapsedColumn


@contextmanager
def progress_bar(task: str, total: float, *, show: bool = True) -> Iterator[Callable[..., None]]:
    """Yield ``advance(amount=1)``, which any thread may call, for a bar with the time left."""
    columns = *Progress.get_default_columns(), TimeElapsedColumn()
    with Progress(*columns, console=Console(stderr=True), disable=not show) as progress:
        yield partial(progress.advance, progress.add_task(task, total=total))


@contextmanager
def plain_messages() -> Iterator[None]:
    """Print warnings, and errors in the user's input, as one message without a traceback."""
    with warnings.catch_warnings():
        warnings.showwarning = lambda text, *_, **__: print(f"warning: {text}", file=sys.stderr)
        try:
            yield
        except (ValueError, OSError) as error:
            print(f"error: {error}", file=sys.stderr)
            raise SystemExit(1) from error
