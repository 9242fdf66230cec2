"""A rolling restart of the webhook servers."""

from hookrace import Lab, Subject
from hookrace.checks.common.durations import rollout_seconds, start_seconds
from hookrace.checks.common.install_steps import install_or_skip
from hookrace.checks.framework.situations import INSTALLED, situation


@situation(
    "rollout",
    pass_message="the servers keep answering through a rolling restart",
    order=20,
    state_before=INSTALLED,
    state_after=INSTALLED,
    estimated_seconds=5,
    estimate_extra_seconds=rollout_seconds,
    estimate_install_seconds=start_seconds,
    exclusive=False,
)
def rollout(lab: Lab, subject: Subject) -> None:
    """Do a rolling restart of the webhook servers while sending test requests continuously."""
    release = install_or_skip(lab, subject)
    with release.steady_requests():
        release.restart()
    release.wait_until_answering()
