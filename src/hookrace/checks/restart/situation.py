"""A restart of the whole cluster."""

from hookrace import Lab, Subject
from hookrace.checks.common.install_steps import with_fast_start
from hookrace.checks.framework.situations import INSTALLED, situation


@situation("restart", order=120, starts=INSTALLED, leaves=INSTALLED, seconds=11)
def restart(lab: Lab, subject: Subject) -> None:
    """Take every pod away and start the control plane again, as when the nodes are replaced."""
    release = lab.install(with_fast_start(subject))
    release.restart_cluster()
    release.wait_until_answering()
