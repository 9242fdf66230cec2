"""An install and an upgrade that stop halfway, as when a pipeline is cancelled."""

from hookrace import Lab, Subject
from hookrace.checks.common.durations import stop_seconds
from hookrace.checks.common.install_steps import with_fast_start
from hookrace.checks.framework.situations import INSTALLED, situation


@situation(
    "interrupted",
    order=110,
    leaves=INSTALLED,
    needs=["admission-webhook", "installer"],
    seconds=15,
    extra_seconds=stop_seconds,
)
def interrupted(lab: Lab, subject: Subject) -> None:
    """Remove an install that stopped before its configuration. Roll back an upgrade that stopped before its hooks."""
    subject = with_fast_start(subject)
    has_post_upgrade_hooks = not subject.lacks("last-hooks")
    installs_earlier_release = has_post_upgrade_hooks and not subject.lacks("earlier-release")
    lab.install_halfway(subject).uninstall(leftovers_too=installs_earlier_release)
    if has_post_upgrade_hooks:
        release = lab.install(subject.earlier)
        release.wait_out_the_last_sync()
        release.upgrade_halfway_and_roll_back(subject)
    else:
        lab.install(subject)
