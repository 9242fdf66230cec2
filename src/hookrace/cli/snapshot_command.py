"""The command `snapshot`."""

import sys
from typing import Annotated

import typer

from hookrace.snapshot import take_snapshot


def snapshot(
    context: Annotated[
        str, typer.Option(metavar="NAME", help="The context to read from. The current one is never used.")
    ],
    kubeconfig: Annotated[str | None, typer.Option(metavar="FILE", help="Default: as for kubectl.")] = None,
) -> None:
    """Print a running cluster's webhooks and what they need, for `check`. It only reads, and reads no Secret."""
    sys.stdout.buffer.write(take_snapshot(context, kubeconfig).encode())
