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

_ROWS = {"done": "Done", "running": "Running", "booting": "Booting for", "waiting": "Waiting"}


@contextmanager
def shown() -> Iterator[None]:
    """A log gets the lines of progress alone."""
    console = Console(stderr=True, soft_wrap=True)
    if not sys.stderr.isatty() or not console.is_interactive:
        yield
        return
    live = Live(get_renderable=board, console=console, transient=True, refresh_per_second=1, redirect_stdout=False)
    live.start()
    try:
        yield
    finally:
        with suppress(OSError):  # the terminal has gone
            live.stop()


def board() -> Table:
    table, states = Table.grid(padding=(0, 2)), progress.states()
    table.add_column(no_wrap=True)
    table.add_column(overflow="fold")
    for wanted, title in _ROWS.items():
        names = [
            name.removeprefix("check/") + (f" ({seconds:.0f} s)" if state == "running" else "")
            for name, state, seconds in states
            if state == wanted
        ]
        if names:
            table.add_row(title, Text(printable(", ".join(names))))
    return table
