"""The renewal of each server's certificate."""

from hookrace import Lab, Subject
from hookrace.checks.common.install_steps import install_or_skip, without_startup_delay
from hookrace.checks.framework.situations import INSTALLED, situation


@situation(
    "rotation",
    pass_message="the servers keep answering while their certificate is renewed",
    order=30,
    state_before=INSTALLED,
    state_after=INSTALLED,
    needs=["renewal"],
    estimated_seconds=11,
    exclusive=False,
)
def rotation(lab: Lab, subject: Subject) -> None:
    """Renew each server's certificate while test requests flow, and see which certificate each pod then serves."""
    if reason := subject.lacks("renewal"):  # Checked again here because `hookrace run` ignores `needs`.
        lab.skip(reason)
    release = install_or_skip(lab, without_startup_delay(subject))
    if reason := release.rotate_certificates():
        lab.skip(reason)
