"""An outage of the webhook servers."""

from hookrace import Lab, Subject
from hookrace.checks.common.install_steps import without_startup_delay
from hookrace.checks.framework.situations import INSTALLED, situation


@situation(
    "outage",
    pass_message="stopped servers block nothing that the cluster needs, and come back",
    order=40,
    state_before=INSTALLED,
    state_after=INSTALLED,
    estimated_seconds=7,
    once_per_release=True,
)
def outage(lab: Lab, subject: Subject) -> None:
    """Kill the webhook servers' pods, and record which requests are rejected until their replacements may start.

    If a GitOps tool corrects drift, then delete the servers' workloads, which the tool must create again.
    """
    release = lab.install(without_startup_delay(subject))
    with release.pods_killed():
        release.probe()
    release.wait_until_answering()
    release.delete_workloads_for_drift_correction()
