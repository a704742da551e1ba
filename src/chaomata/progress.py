"""A progress bar with the time left, for terminals, logs and notebooks."""

import html
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import timedelta

Report = Callable[[float, str], None]
"""Takes the amount of work done so far and a short remark."""


def silent(done: float, remark: str) -> None:
    """The report that shows nothing."""


def _notebook() -> bool:
    return "ipykernel" in sys.modules and hasattr(sys.modules["IPython"].get_ipython(), "kernel")


@contextmanager
def progress_bar(title: str, total: float, show: bool | None = None) -> Iterator[Report]:
    """Show progress on standard error. By default, only in a terminal or a notebook."""
    if show is False or (show is None and not (sys.stderr.isatty() or _notebook())):
        yield silent
    elif _notebook():
        from IPython.display import HTML, display

        handle = display(HTML(""), display_id=True)

        def show_html(share: float, line: str) -> None:
            handle.update(HTML(f'<progress value="{share:.3f}"></progress> {html.escape(line)}'))

        try:
            yield _throttled(title, total, 0.25, show_html)
        finally:
            handle.update(HTML(""))
    elif sys.stderr.isatty():
        from rich.console import Console
        from rich.progress import BarColumn, Progress, TextColumn

        columns = BarColumn(bar_width=24), TextColumn("{task.description}", markup=False)
        with Progress(*columns, console=Console(stderr=True), transient=True, refresh_per_second=4) as bar:
            task = bar.add_task(title, total=1)
            yield _throttled(
                title, total, 0.25, lambda share, line: bar.update(task, completed=share, description=line)
            )
    else:
        yield _throttled(title, total, 10, lambda share, line: print(line, file=sys.stderr, flush=True))


def _throttled(title: str, total: float, interval: float, show: Callable[[float, str], None]) -> Report:
    first: tuple[float, float] | None = None
    shown = time.monotonic()

    def report(done: float, remark: str) -> None:
        nonlocal first, shown
        now = time.monotonic()
        # The pace counts from the first report, which leaves out compiling and work kept from before.
        first = first or (now, done)
        if now - shown >= interval and done > first[1]:
            shown = now
            left = timedelta(seconds=round((now - first[0]) * max(total - done, 0) / (done - first[1])))
            show(done / total, f"{title}: {done / total:.0%}, {left} left" + (remark and f"; {remark}"))

    return report
