"""An uninstall, followed by a second install."""

from hookrace import Lab, Subject
from hookrace.checks.common.durations import stop_seconds
from hookrace.checks.common.install_steps import without_startup_delay
from hookrace.checks.framework.situations import CHANGED, INSTALLED, situation
from hookrace.core.scenario_spec.scenario import State


def _state_after(subject: Subject) -> State:
    """Return INSTALLED if one of several releases is tested, because that release is installed again at the end."""
    return INSTALLED if subject.targeted_release else CHANGED


@situation(
    "uninstall",
    pass_message="the install can be removed and installed again",
    order=100,
    state_before=INSTALLED,
    state_after=_state_after,
    needs=["installer"],
    estimated_seconds=16,
    estimate_extra_seconds=stop_seconds,
    once_per_release=True,
)
def uninstall(lab: Lab, subject: Subject) -> None:
    """Create objects, uninstall, call any remaining webhooks, delete the namespaces, and install again."""
    subject = without_startup_delay(subject)
    release = lab.install(subject)
    release.store_objects()
    release.uninstall(namespaces_too=True)
    lab.install(subject)
