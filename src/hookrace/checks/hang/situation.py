"""Webhook servers that accept connections and never answer."""

from hookrace import Lab, Subject
from hookrace.checks.common.install_steps import install_or_skip, with_fast_start
from hookrace.checks.framework.situations import INSTALLED, situation


def _longest_timeout(subject: Subject) -> float:
    return max((webhook.timeout for webhook in subject.install.webhooks), default=0)


@situation(
    "hang",
    order=50,
    starts=INSTALLED,
    leaves=INSTALLED,
    needs=["admission-webhook"],
    seconds=2,
    extra_seconds=_longest_timeout,
)
def hang(lab: Lab, subject: Subject) -> None:
    """Have the servers take calls and never answer, and see who waits for how long."""
    release = install_or_skip(lab, with_fast_start(subject))
    with release.hanging():
        release.probe()
