"""Webhook servers that accept connections and never answer."""

from hookrace import Lab, Subject
from hookrace.checks.common.install_steps import install_or_skip, without_startup_delay
from hookrace.checks.framework.situations import INSTALLED, situation


def _longest_timeout(subject: Subject) -> float:
    return max((webhook.timeout for webhook in subject.install.webhooks), default=0)


@situation(
    "hang",
    pass_message="servers that hang do not stall the cluster's own components",
    order=50,
    state_before=INSTALLED,
    state_after=INSTALLED,
    needs=["admission-webhook"],
    estimated_seconds=2,
    estimate_extra_seconds=_longest_timeout,
)
def hang(lab: Lab, subject: Subject) -> None:
    """Make the webhook servers accept calls but never answer, and measure how long requests are delayed."""
    release = install_or_skip(lab, without_startup_delay(subject))
    with release.hanging():
        release.probe()
