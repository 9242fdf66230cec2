"""How every command that has a result ends."""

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
            terminal.print_result(result)  # so that a full disk does not lose a long run altogether
        raise
    with suppress(OSError):  # a closed pipe, as after `| head`, changes neither the report nor the status
        github.publish(result)
        terminal.print_result(result, out, verbose=verbose)
    raise typer.Exit(result.exit_status)
