"""An outage of the webhook servers."""

from hookrace import Lab, Subject
from hookrace.checks.common.durations import stop_seconds
from hookrace.checks.common.install_steps import without_startup_delay
from hookrace.checks.framework.situations import INSTALLED, situation


@situation(
    "outage",
    pass_message="stopped servers block nothing that the cluster needs, and come back",
    order=40,
    state_before=INSTALLED,
    state_after=INSTALLED,
    estimated_seconds=7,
    estimate_extra_seconds=stop_seconds,
    once_per_release=True,
)
def outage(lab: Lab, subject: Subject) -> None:
    """Scale the webhook servers to zero, record which requests are rejected, and scale the servers back up.

    If a GitOps tool corrects drift, then delete the servers' workloads, which the tool must create again.
    """
    release = lab.install(without_startup_delay(subject))
    with release.stopped():
        release.probe()
    release.wait_until_answering()
    release.delete_workloads_for_drift_correction()
