"""The entry point: it lists the commands, and turns errors into messages and exit statuses."""

import os
import sys
from contextlib import suppress
from importlib.metadata import version
from typing import Annotated

import typer

from hookrace.cli import check_commands, machine_commands, scenario_commands, snapshot_command
from hookrace.core import progress
from hookrace.core.errors import HookraceError, describe_internal_error
from hookrace.installers import temporary_files
from hookrace.machine import scratch
from hookrace.report.text import printable
from hookrace.runner.signals import stopped_by_signals

app = typer.Typer(add_completion=False, no_args_is_help=True, pretty_exceptions_enable=False, rich_markup_mode=None)
app.command()(check_commands.init)
app.command()(check_commands.check)
app.command()(check_commands.accept)
app.command()(check_commands.explain)
app.command()(snapshot_command.snapshot)
app.command()(scenario_commands.run)
app.command()(scenario_commands.sweep)
app.command()(scenario_commands.report)
app.command()(machine_commands.doctor)
app.command()(machine_commands.up)
app.command()(machine_commands.down)
app.command("list")(scenario_commands.list_scenarios)


def _show_version(requested: bool) -> None:
    if requested:
        print(version("hookrace"))
        raise typer.Exit


@app.callback()
def _global_options(
    _: Annotated[
        bool,
        typer.Option("--version", callback=_show_version, is_eager=True, help="Print the hookrace version and exit."),
    ] = False,
) -> None:
    """Test Kubernetes admission webhooks for race conditions on a real kind cluster, and explain each failure.

    Exit status: 0 passed; 1 a finding or verdict reached the --fail-on threshold; 2 invalid input; 3 the machine, the
    cluster or hookrace itself failed.
    """


def _print_to_stderr(text: str) -> None:
    with suppress(OSError):  # the pipe may be closed, for example because Ctrl-C also ended `tee`
        sys.stderr.write("".join(f"{printable(line)}\n" for line in text.splitlines()))


def main() -> None:
    """Run the command that `sys.argv` names, and end the process."""
    status = 0
    with progress.shown_by(_print_to_stderr), stopped_by_signals() as signals:
        try:
            scratch.remove_leftovers()
            app()
        except SystemExit as exit_request:
            status = exit_request.code if isinstance(exit_request.code, int) else 0
        except HookraceError as error:
            _print_to_stderr(f"hookrace: {error}")
            status = error.exit_status
        except Exception as error:  # Python would exit with status 1, which here means that the check found a problem.
            _print_to_stderr(f"hookrace: internal error: {describe_internal_error(error)}")
            status = HookraceError.exit_status
    with suppress(OSError):
        temporary_files.remove_files()  # needed because os._exit below skips the atexit handlers
    with suppress(OSError):
        sys.stdout.flush()
    # A normal exit would wait for threads that may be stuck in a download or in a call to a dead cluster.
    os._exit(128 + signals[0] if signals else status)
