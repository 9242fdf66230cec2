"""A drain of the node that runs the webhook servers."""

from hookrace import Lab, Subject
from hookrace.checks.common.install_steps import without_startup_delay
from hookrace.checks.framework.situations import INSTALLED, situation


@situation(
    "drain",
    pass_message="the servers' pods can be evicted",
    order=60,
    state_before=INSTALLED,
    state_after=INSTALLED,
    needs=["evictable-server"],
    estimated_seconds=4,
    exclusive=False,
)
def drain(lab: Lab, subject: Subject) -> None:
    """Evict the servers' pods, as a node drain does."""
    if reason := subject.lacks("evictable-server"):  # Checked again here because `hookrace run` ignores `needs`.
        lab.skip(reason)
    release = lab.install(without_startup_delay(subject))
    release.evict()
    release.wait_until_answering()
