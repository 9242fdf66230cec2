"""An uninstall, followed by a second install."""

from hookrace import Lab, Subject
from hookrace.checks.common.durations import stop_seconds
from hookrace.checks.common.install_steps import with_fast_start
from hookrace.checks.framework.situations import CHANGED, INSTALLED, situation
from hookrace.core.scenario_spec.scenario import State


def _leaves(subject: Subject) -> State:
    """One release among several is installed again at the end, so the next release can reuse the cluster."""
    return INSTALLED if subject.focus else CHANGED


@situation(
    "uninstall",
    order=100,
    starts=INSTALLED,
    leaves=_leaves,
    needs=["installer"],
    seconds=16,
    extra_seconds=stop_seconds,
    once_per_release=True,
)
def uninstall(lab: Lab, subject: Subject) -> None:
    """Store objects, remove the install, use what is left, delete the namespaces, and install it again."""
    subject = with_fast_start(subject)
    release = lab.install(subject)
    release.store_objects()
    release.uninstall(namespaces_too=True)
    lab.install(subject)
