"""The scenario that combines each failurePolicy with each install order, startup delay and certificate lag."""

from collections.abc import Mapping, Sequence
from typing import Any

from hookrace import Choice, Installed, Lab, Orderings, Phase, Seconds, Subject, scenario

# If the webhook server takes at least this long to start, a workload that starts at the same time is certain to send
# its first request before the server listens. With a shorter delay, the result depends on chance.
_MIN_DETERMINISTIC_DELAY_SECONDS = 5


def _expected_seconds(params: Mapping[str, Any]) -> float:
    # The kubelet's mount backoff and the ReplicaSet's retry backoff can each nearly double the wait.
    mount_backoff = 1 if params["ordering"] in ("cert-first", "verified") else 1.8
    retry_backoff = 1.6 if (params["ordering"], params["failure_policy"]) == ("register-first", "Fail") else 1
    if params["workload"] in ("needs-injection", "crashes"):
        return float(params["rollout_deadline"])
    return float((3 + params["cert_lag"] * mount_backoff + params["startup_delay"]) * retry_backoff)


@scenario(
    "startup-matrix",
    failure_policy=Choice("Fail", "Ignore", "as-written", default=("Fail", "Ignore"), needs="shipped-webhook"),
    ordering=Orderings(),
    startup_delay=Seconds(0, 10),
    cert_lag=Seconds(0, 9, needs="issuer"),
    ca_lag=Seconds(0, needs="issuer"),
    readiness=Choice("tls", "early", default="tls", needs="toy"),
    workload=Choice("tolerant", "needs-injection", "creates-pods", "crashes", default="tolerant", needs="toy"),
    workload_start=Choice("last", "first", default="last"),
    # With "yes", the workload starts only after the webhook configuration has taken effect.
    pinned=Choice("yes", "no", default="yes"),
    rollout_deadline=Seconds(120, jitter=False),
    expected_seconds=_expected_seconds,
)
def startup_matrix(
    lab: Lab,
    subject: Subject,
    failure_policy: str,
    ordering: Sequence[Phase],
    startup_delay: float,
    cert_lag: float,
    ca_lag: float,
    readiness: str,
    workload: str,
    workload_start: str,
    pinned: str,
    rollout_deadline: float,
) -> None:
    """Install a webhook and a workload under each failure policy, order, startup delay and certificate lag."""
    lab.set_deadline(rollout_deadline)
    lab.delay_certificates(cert_lag)
    lab.delay_ca_injection(ca_lag)
    subject = subject.with_overrides(failure_policy=failure_policy, startup_delay=startup_delay, readiness=readiness)
    if workload_start == "first":
        lab.start_workload(subject, workload, until_admitted=True)
        app = lab.install(subject, ordering)
        if not lab.events("configuration-in-force"):
            app.settle(with_bundle=False)
        return
    app = lab.install(subject, ordering)
    if ordering[-1].gate == "mutating":
        pass  # The ordering has already waited until the webhook mutates pods, so there is no race.
    elif not lab.events("configuration-in-force"):
        _wait_for_configuration(lab, app, ca_lag, pinned == "yes")
        missing_probe_reason = subject.lacks("readiness-probe")
        if missing_probe_reason and startup_delay < _MIN_DETERMINISTIC_DELAY_SECONDS:
            lab.declare_racy(
                f"{missing_probe_reason}, so the workload starts about when the webhook server begins to listen"
            )
    elif workload == "creates-pods" and startup_delay + cert_lag < _MIN_DETERMINISTIC_DELAY_SECONDS:
        lab.declare_racy("the controller and the webhook start at the same moment")
    lab.start_workload(subject, workload)


def _wait_for_configuration(lab: Lab, app: Installed, ca_lag: float, pinned: bool) -> None:
    """If `pinned`, wait until the webhook configuration is in effect. Otherwise, record that the result is racy."""
    if pinned:
        app.settle(with_bundle=not ca_lag and bool(lab.events("certificate-issued")))
    else:
        lab.declare_racy("the workload is created only milliseconds after the webhook configuration")
