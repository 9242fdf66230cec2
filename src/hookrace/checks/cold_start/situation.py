"""The first install, on an empty cluster."""

from hookrace import Lab, Subject
from hookrace.checks.cold_start.control_plane_reach import REACH_BY_PLATFORM, try_the_networks_of
from hookrace.checks.common.durations import start_seconds
from hookrace.checks.framework.situations import INSTALLED, situation

_CERTIFICATE_DELAY_SECONDS = 3


@situation(
    "cold-start",
    pass_message="the install completes, and its webhook servers answer",
    order=10,
    state_after=INSTALLED,
    estimated_seconds=9,
    estimate_extra_seconds=start_seconds,
    platforms=tuple(REACH_BY_PLATFORM),
)
def cold_start(lab: Lab, subject: Subject) -> None:
    """Install with a delayed certificate, and record which requests fail during startup and which keep failing."""
    lab.delay_certificates(_CERTIFICATE_DELAY_SECONDS)
    # `probing` sends test requests during the install, each time a webhook configuration takes effect.
    release = lab.install(subject, "as-written", probing=True)
    release.wait_until_answering()
    release.compare_replicas_certificates()
    release.enforce_network_policies()
    try_the_networks_of(subject.platforms, release)
    release.correct_drift()
