"""An install and an upgrade that stop halfway, as when a pipeline is cancelled."""

from hookrace import Lab, Subject
from hookrace.checks.common.durations import stop_seconds
from hookrace.checks.common.install_steps import without_startup_delay
from hookrace.checks.framework.situations import INSTALLED, situation


@situation(
    "interrupted",
    pass_message="an install that was interrupted can be removed and run again",
    order=110,
    state_after=INSTALLED,
    needs=["admission-webhook", "installer"],
    estimated_seconds=15,
    estimate_extra_seconds=stop_seconds,
)
def interrupted(lab: Lab, subject: Subject) -> None:
    """Uninstall after an install that was interrupted halfway, and roll back an upgrade that was interrupted."""
    subject = without_startup_delay(subject)
    # The install stops before the webhook configuration is created, and the upgrade stops before its post-upgrade
    # hooks.
    has_post_upgrade_hooks = not subject.lacks("last-hooks")
    installs_earlier_version = has_post_upgrade_hooks and not subject.lacks("earlier-release")
    lab.install_halfway(subject).uninstall(leftovers_too=installs_earlier_version)
    if has_post_upgrade_hooks:
        release = lab.install(subject.earlier)
        release.wait_out_the_last_sync()
        release.upgrade_halfway_and_roll_back(subject)
    else:
        lab.install(subject)
