"""Shows on a terminal which situations are done, running and waiting."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from rich.console import Console
from rich.live import Live
from rich.table import Table
from rich.text import Text

from hookrace.core import progress
from hookrace.report.text import printable

_ROW_TITLES = {"done": "Done", "running": "Running", "booting": "Booting for", "waiting": "Waiting"}


@contextmanager
def showing_progress() -> Iterator[None]:
    """Show the progress table at the bottom of the terminal while the block runs, if stderr is a terminal."""
    console = Console(stderr=True, soft_wrap=True)
    if not sys.stderr.isatty() or not console.is_interactive:
        yield
        return
    live = Live(
        get_renderable=_build_table, console=console, transient=True, refresh_per_second=1, redirect_stdout=False
    )
    live.start()
    try:
        yield
    finally:
        with suppress(OSError):  # the terminal was closed
            live.stop()


def _build_table() -> Table:
    table, states = Table.grid(padding=(0, 2)), progress.states()
    table.add_column(no_wrap=True)
    table.add_column(overflow="fold")
    for row_state, title in _ROW_TITLES.items():
        names = [
            name.removeprefix("check/") + (f" ({seconds:.0f} s)" if state == "running" else "")
            for name, state, seconds in states
            if state == row_state
        ]
        if names:
            table.add_row(title, Text(printable(", ".join(names))))
    return table
