"""A restart of the whole cluster."""

from hookrace import Lab, Subject
from hookrace.checks.common.install_steps import without_startup_delay
from hookrace.checks.framework.situations import CHANGED, INSTALLED, situation
from hookrace.checks.restart.node_joining import try_to_join
from hookrace.core.scenario_spec.scenario import State


def _state_after_restart(subject: Subject) -> State:
    # With worker nodes, a call can still fail seconds after the webhooks answer again. The next situation would be
    # blamed for that call.
    return CHANGED if subject.nodes else INSTALLED


@situation(
    "restart",
    pass_message="the servers come back after a restart of the whole cluster",
    order=120,
    state_before=INSTALLED,
    state_after=_state_after_restart,
    estimated_seconds=11,
)
def restart(lab: Lab, subject: Subject) -> None:
    """Remove every pod and restart the control plane, as happens when all nodes are replaced."""
    release = lab.install(without_startup_delay(subject))
    release.restart_cluster(while_no_pod_runs=lambda: try_to_join(release))
    release.wait_until_answering()
