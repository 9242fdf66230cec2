"""operator-controller wrote a Certificate and the Deployment that mounts it in one phase (OCPBUGS-81452)."""

from collections.abc import Sequence

from hookrace import Choice, Lab, Orderings, Phase, Seconds, scenario
from hookrace.scenarios.bugs import FIXTURES

# When the kubelet tries a mount again, counted from its first try.
_MOUNT_TRIES = (0, 0.5, 1.5, 3.5, 7.5, 15.5, 31.5, 63.5, 127.5)


@scenario(
    "cert-phase",
    ordering=Orderings("same-phase", "cert-first"),
    cert_lag=Seconds(17),
    rollout_deadline=Seconds(28, jitter=False),
    pinned=Choice("yes", "no", default="yes"),
    needs_calm=True,
    expected_seconds=lambda params: 5 + params["cert_lag"] * (2 if params["ordering"] == "same-phase" else 1),
)
def cert_phase(lab: Lab, ordering: Sequence[Phase], cert_lag: float, rollout_deadline: float, pinned: str) -> None:
    """A late Secret costs far more than its lateness when a pod is already waiting to mount it."""
    tries_due = sum(seconds < cert_lag for seconds in _MOUNT_TRIES)

    def kubelet_is_on_time() -> bool:
        # On a busy node the try that is due at 15.5 s can slip past 17 s, and find the Secret by luck.
        return pinned == "no" or not lab.events("rollout-started") or len(lab.events("mount-failed")) >= tries_due

    lab.set_deadline(rollout_deadline, overtime=2 * cert_lag + 30)
    lab.delay_certificates(cert_lag, and_until=kubelet_is_on_time)
    bundle = [*lab.webhook().objects, *lab.load(FIXTURES / "cert-phase/bundle.yaml")]
    # operator-controller sorts each phase by group and kind, which puts the Deployment before the Certificate.
    lab.install(sorted(bundle, key=lambda obj: (obj["apiVersion"].rpartition("/")[0], obj["kind"])), ordering)
