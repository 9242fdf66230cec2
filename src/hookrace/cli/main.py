"""The entry point: it lists the commands, and turns errors into messages and exit statuses."""

import os
import sys
from contextlib import suppress
from importlib.metadata import version
from typing import Annotated

import typer

from hookrace.cli import check_commands, machine_commands, scenario_commands, snapshot_command
from hookrace.core import progress
from hookrace.core.errors import HookraceError, own_fault
from hookrace.installers.helm import inline_values
from hookrace.machine import scratch
from hookrace.report.text import printable
from hookrace.runner.session import stopped_by_signals

app = typer.Typer(add_completion=False, no_args_is_help=True, pretty_exceptions_enable=False, rich_markup_mode=None)
for command in (
    *(
        check_commands.init,
        check_commands.check,
        check_commands.accept,
        check_commands.explain,
        snapshot_command.snapshot,
    ),
    *(
        scenario_commands.run,
        scenario_commands.sweep,
        scenario_commands.report,
        machine_commands.doctor,
        machine_commands.up,
        machine_commands.down,
    ),
):
    app.command()(command)
app.command("list")(scenario_commands.list_scenarios)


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
