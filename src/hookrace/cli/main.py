"""The entry point: it lists the commands, and turns errors into messages and exit statuses."""

import os
import sys
from contextlib import suppress
from importlib.metadata import version
from typing import Annotated

import typer

from hookrace import progress
from hookrace.cli import checking, machine, running, snapshotting
from hookrace.errors import HookraceError, own_fault
from hookrace.machine import scratch
from hookrace.report.text import printable
from hookrace.run.session import stopped_by_signals
from hookrace.subject.reading import inline_values

app = typer.Typer(add_completion=False, no_args_is_help=True, pretty_exceptions_enable=False, rich_markup_mode=None)
for command in (
    *(checking.init, checking.check, checking.accept, checking.explain, snapshotting.snapshot),
    *(running.run, running.sweep, running.report, machine.doctor, machine.up, machine.down),
):
    app.command()(command)
app.command("list")(running.list_scenarios)


def _show_version(asked: bool) -> None:
    if asked:
        print(version("hookrace"))
        raise typer.Exit


@app.callback()
def _about(
    _: Annotated[
        bool, typer.Option("--version", callback=_show_version, is_eager=True, help="Show the version.")
    ] = False,
) -> None:
    """Make Kubernetes admission webhook races happen on a real kind cluster, and say why they broke.

    Exit status: 0 fine; 1 a verdict or finding reached --fail-on; 2 bad input; 3 the machine or cluster failed.
    """


def _say(text: str) -> None:
    with suppress(OSError):  # the reader has gone, as `tee` does at Ctrl-C
        sys.stderr.write("".join(f"{printable(line)}\n" for line in text.splitlines()))


def main() -> None:
    status = 0
    with progress.shown_by(_say), stopped_by_signals() as signals:
        try:
            scratch.remove_leftovers()
            app()
        except SystemExit as ending:
            status = ending.code if isinstance(ending.code, int) else 0
        except HookraceError as error:
            _say(f"hookrace: {error}")
            status = error.exit_status
        except Exception as error:  # Python's own status, 1, would read as a finding
            _say(f"hookrace: a fault of hookrace's own: {own_fault(error)}")
            status = HookraceError.exit_status
    with suppress(OSError):
        inline_values.remove_files()  # os._exit runs no exit handler
    with suppress(OSError):
        sys.stdout.flush()
    # Threads may be stuck in a download or a call to a dead cluster. All that needed cleaning up has been.
    os._exit(128 + signals[0] if signals else status)
