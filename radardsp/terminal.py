"""Progress, on standard error."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from time import monotonic

from rich.console import Console
from rich.progress import Progress, TimeElapsedColumn


@contextmanager
def progress_bar(task: str, total: float, *, show: bool = True) -> Iterator[Callable[..., None]]:
    """Yield ``advance(amount=1)``, which any thread may call, for a bar with the time left."""
    columns = *Progress.get_default_columns(), TimeElapsedColumn()
    with Progress(*columns, console=Console(stderr=True), disable=not show) as progress:
        bar, console, printed = progress.add_task(task, total=total), progress.console, monotonic()

        def advance(amount: float = 1) -> None:
            nonlocal printed
            progress.advance(bar, amount)
            # A log file cannot redraw a bar, so it gets a line now and then.
            if (
                show
                and not (console.is_terminal or console.is_jupyter)
                and monotonic() > printed + 30
            ):
                printed = monotonic()
                console.print(progress.get_renderable())

        yield advance
