"""The last step of every command that produces a result: save the result, print it and exit."""

from contextlib import suppress
from pathlib import Path
from typing import NoReturn

import typer

from hookrace.core.result import Result
from hookrace.report import github, store, terminal
from hookrace.runner.run_outcomes import drop_needless_files


def report_and_exit(result: Result, out: Path, *, verbose: bool = False) -> NoReturn:
    """Save the result in the folder `out`, print it, and exit with its status."""
    drop_needless_files(result)
    try:
        store.save(result, out)
    except BaseException:
        with suppress(OSError):
            # Print the result anyway, so that a full disk does not lose the outcome of a long run.
            terminal.print_result(result)
        raise
    # A closed pipe, for example after `| head`, must not affect the saved report or the exit status.
    with suppress(OSError):
        github.publish(result)
        terminal.print_result(result, out, verbose=verbose)
    raise typer.Exit(result.exit_status)
