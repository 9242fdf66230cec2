"""The command `snapshot`."""

import sys
from typing import Annotated

import typer

from hookrace.snapshot import take_snapshot


def snapshot(
    context: Annotated[
        str,
        typer.Option(
            metavar="NAME",
            help="The kubeconfig context of the cluster to read. The current context is never used implicitly.",
        ),
    ],
    kubeconfig: Annotated[
        str | None,
        typer.Option(
            metavar="FILE", help="The kubeconfig file. Default: $KUBECONFIG or ~/.kube/config, as for kubectl."
        ),
    ] = None,
) -> None:
    """Export a running cluster's webhooks for `hookrace check`.

    Prints the webhook configurations, and the objects that they depend on, as manifests. Changes nothing in the
    cluster, and never reads Secrets.
    """
    sys.stdout.buffer.write(take_snapshot(context, kubeconfig).encode())
