"""A rolling restart of the webhook servers."""

from hookrace import Lab, Subject
from hookrace.checks.common.durations import rollout_seconds, start_seconds
from hookrace.checks.common.install_steps import install_or_skip
from hookrace.checks.framework.situations import INSTALLED, situation


@situation(
    "rollout",
    order=20,
    starts=INSTALLED,
    leaves=INSTALLED,
    seconds=5,
    extra_seconds=rollout_seconds,
    first_start_seconds=start_seconds,
    exclusive=False,
)
def rollout(lab: Lab, subject: Subject) -> None:
    """Restart the servers under steady requests."""
    release = install_or_skip(lab, subject)
    with release.steady_requests():
        release.restart()
    release.wait_until_answering()
