"""An outage of the webhook servers."""

from hookrace import Lab, Subject
from hookrace.checks.common.durations import stop_seconds
from hookrace.checks.common.install_steps import with_fast_start
from hookrace.checks.framework.situations import INSTALLED, situation


@situation(
    "outage", order=40, starts=INSTALLED, leaves=INSTALLED, seconds=7, extra_seconds=stop_seconds, once_per_release=True
)
def outage(lab: Lab, subject: Subject) -> None:
    """Scale the servers to zero, see who is refused, and scale them back."""
    release = lab.install(with_fast_start(subject))
    with release.stopped():
        release.probe()
    release.wait_until_answering()
