"""Reproduces OCPBUGS-81452: operator-controller applied a Certificate together with the Deployment that mounts it."""

from collections.abc import Sequence

from hookrace import Choice, Lab, Orderings, Phase, Seconds, scenario
from hookrace.scenarios.bugs import FIXTURES

# The times at which the kubelet tries to mount a missing Secret, in seconds after its first attempt.
_MOUNT_ATTEMPT_SECONDS = (0, 0.5, 1.5, 3.5, 7.5, 15.5, 31.5, 63.5, 127.5)


@scenario(
    "cert-phase",
    ordering=Orderings("same-phase", "cert-first"),
    cert_lag=Seconds(17),
    rollout_deadline=Seconds(28, jitter=False),
    # With "yes", the Secret is also withheld until the kubelet has made every mount attempt that is due.
    pinned=Choice("yes", "no", default="yes"),
    needs_calm=True,
    expected_seconds=lambda params: 5 + params["cert_lag"] * (2 if params["ordering"] == "same-phase" else 1),
)
def cert_phase(lab: Lab, ordering: Sequence[Phase], cert_lag: float, rollout_deadline: float, pinned: str) -> None:
    """If a pod is already waiting for a late Secret, the kubelet's mount backoff can nearly double the delay."""
    expected_failed_mounts = sum(seconds < cert_lag for seconds in _MOUNT_ATTEMPT_SECONDS)

    def may_issue_certificate() -> bool:
        # On a busy node, the attempt that is due at 15.5 s can happen after 17 s and find the Secret, which would hide
        # the bug. So the Secret is withheld until all the expected attempts have failed.
        return (
            pinned == "no"
            or not lab.events("rollout-started")
            or len(lab.events("mount-failed")) >= expected_failed_mounts
        )

    lab.set_deadline(rollout_deadline, overtime=2 * cert_lag + 30)
    lab.delay_certificates(cert_lag, and_until=may_issue_certificate)
    bundle = [*lab.webhook().objects, *lab.load(FIXTURES / "cert-phase/bundle.yaml")]
    # operator-controller sorts each phase by group and kind, which puts the Deployment before the Certificate.
    lab.install(sorted(bundle, key=lambda obj: (obj["apiVersion"].rpartition("/")[0], obj["kind"])), ordering)
