"""The sudden loss of a worker node."""

from hookrace import Lab, Subject
from hookrace.checks.common.install_steps import install_or_skip, without_startup_delay
from hookrace.checks.framework.situations import situation


# This situation needs an empty cluster, because an earlier drain would have moved all of a server's pods to one node.
@situation(
    "node-loss",
    pass_message="the loss of a node takes no webhook server down",
    order=130,
    needs=["nodes"],
    estimated_seconds=90,
    workers=2,
)
def node_loss(lab: Lab, subject: Subject) -> None:
    """Kill a webhook server's node, and record which requests still fail after the node is marked as unreachable."""
    release = install_or_skip(lab, without_startup_delay(subject))
    release.lose_a_node()
    release.probe()
