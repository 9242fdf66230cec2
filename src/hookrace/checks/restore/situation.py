"""A restore from a backup, which may create the webhook configurations before their servers."""

from hookrace import Lab, Subject
from hookrace.checks.common.install_steps import with_fast_start
from hookrace.checks.framework.situations import INSTALLED, situation


@situation("restore", order=70, leaves=INSTALLED, needs=["admission-webhook", "installer"], seconds=8, exclusive=False)
def restore(lab: Lab, subject: Subject) -> None:
    """Bring the configurations back before all else, as a restore from a backup may."""
    release = lab.restore(with_fast_start(subject))
    release.wait_until_answering()
