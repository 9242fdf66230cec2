"""A restore from a backup, which may create the webhook configurations before their servers."""

from hookrace import Lab, Subject
from hookrace.checks.common.install_steps import with_fast_start
from hookrace.checks.framework.situations import INSTALLED, situation


@situation(
    "restore",
    rules_out="the servers start even if the webhook configurations are restored first",
    order=70,
    state_after=INSTALLED,
    needs=["admission-webhook", "installer"],
    estimated_seconds=8,
    exclusive=False,
)
def restore(lab: Lab, subject: Subject) -> None:
    """Create the webhook configurations before all other objects, as a restore from a backup may do."""
    release = lab.restore(with_fast_start(subject))
    release.wait_until_answering()
