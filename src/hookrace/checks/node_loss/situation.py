"""The sudden loss of a worker node."""

from hookrace import Lab, Subject
from hookrace.checks.common.install_steps import install_or_skip, with_fast_start
from hookrace.checks.framework.situations import situation


# It starts on an empty cluster, because an earlier drain would have left all of a server's pods on one node.
@situation("node-loss", order=130, needs=["nodes"], seconds=90, workers=2)
def node_loss(lab: Lab, subject: Subject) -> None:
    """Kill the servers' node under steady requests, and see who is still refused once it is marked as lost."""
    release = install_or_skip(lab, with_fast_start(subject))
    release.lose_a_node()
    release.probe()
