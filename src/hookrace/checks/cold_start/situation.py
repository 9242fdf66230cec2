"""The first install, on an empty cluster."""

from hookrace import Lab, Subject
from hookrace.checks.common.durations import start_seconds
from hookrace.checks.framework.situations import INSTALLED, situation

_CERTIFICATE_DELAY_SECONDS = 3


@situation("cold-start", order=10, leaves=INSTALLED, seconds=9, extra_seconds=start_seconds)
def cold_start(lab: Lab, subject: Subject) -> None:
    """Install as its user does, with a late certificate, and see what is refused meanwhile and what never works."""
    lab.delay_certificates(_CERTIFICATE_DELAY_SECONDS)
    release = lab.install(subject, "as-written", probing=True)
    release.wait_until_answering()
    release.enforce_network_policies()
    release.try_gkes_firewall(closed="gke" in subject.platforms)
    release.correct_drift()
