"""The main job: failure policy against install order, startup delay and certificate lag."""

from collections.abc import Mapping, Sequence
from typing import Any

from hookrace import Choice, Installed, Lab, Orderings, Phase, Seconds, Subject, scenario

# Seconds. If a webhook server needs this long to start, a workload that starts with it is sure to be first.
_SURE_LEAD = 5


def _expected_seconds(params: Mapping[str, Any]) -> float:
    # Where the kubelet's and the ReplicaSet's backoffs come into play, each can double the wait.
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
        pass  # the ordering has waited for a mutation, so nothing is left to chance
    elif not lab.events("configuration-in-force"):
        _settle(lab, app, ca_lag, pinned == "yes")
        no_readiness_probe = subject.lacks("readiness-probe")
        if no_readiness_probe and startup_delay < _SURE_LEAD:
            lab.declare_racy(f"{no_readiness_probe}, so the workload starts about when it begins to listen")
    elif workload == "creates-pods" and startup_delay + cert_lag < _SURE_LEAD:
        lab.declare_racy("the controller and the webhook start at the same moment")
    lab.start_workload(subject, workload)


def _settle(lab: Lab, app: Installed, ca_lag: float, pinned: bool) -> None:
    """Wait for the configuration to take effect and get its caBundle, or milliseconds would decide the outcome."""
    if pinned:
        app.settle(with_bundle=not ca_lag and bool(lab.events("certificate-issued")))
    else:
        lab.declare_racy("the workload follows the configuration by milliseconds")
