"""A restore from a backup, which may create the webhook configurations before their servers."""

from hookrace import Lab, Subject
from hookrace.checks.common.install_steps import without_startup_delay
from hookrace.checks.framework.situations import INSTALLED, situation


@situation(
    "restore",
    pass_message="the servers start even if the webhook configurations are restored first",
    order=70,
    state_after=INSTALLED,
    needs=["admission-webhook", "installer"],
    estimated_seconds=8,
    exclusive=False,
)
def restore(lab: Lab, subject: Subject) -> None:
    """Create the webhook configurations before all other objects, as a restore from a backup may do."""
    release = lab.restore(without_startup_delay(subject))
    release.wait_until_answering()
