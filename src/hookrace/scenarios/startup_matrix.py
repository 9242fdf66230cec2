"""The main job: failure policy against install order, startup delay and certificate lag."""

from collections.abc import Mapping
from typing import Any

from hookrace import Choice, Lab, Orderings, Seconds, scenario
from hookrace.definition.ordering import Ordering
from hookrace.lab.toys import WORKLOADS, ToyWebhook

# A webhook that needs this long to come up is sure to lose against a workload that starts beside it.
_SURE_LEAD = 5


def _expected_seconds(params: Mapping[str, Any]) -> float:
    # Where the kubelet's and the ReplicaSet's backoffs come into play, each can double the wait.
    mount = 1 if params["ordering"] in ("cert-first", "verified") else 1.8
    retry = 1.6 if (params["ordering"], params["failure_policy"]) == ("register-first", "Fail") else 1
    if params["workload"] in ("needs-injection", "crashes"):
        return float(params["rollout_deadline"])
    return float((3 + params["cert_lag"] * mount + params["startup_delay"]) * retry)


@scenario(
    "startup-matrix",
    failure_policy=Choice("Fail", "Ignore"),
    ordering=Orderings(),
    startup_delay=Seconds(0, 10),
    cert_lag=Seconds(0, 9),
    ca_lag=Seconds(0),
    readiness=Choice("tls", "early", default="tls"),
    workload=Choice(*WORKLOADS, default="tolerant"),
    workload_start=Choice("last", "first", default="last"),
    pinned=Choice("yes", "no", default="yes"),
    rollout_deadline=Seconds(120, jitter=False),
    expected_seconds=_expected_seconds,
)
def startup_matrix(
    lab: Lab,
    failure_policy: str,
    ordering: Ordering,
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
    webhook = lab.webhook(failure_policy=failure_policy, startup_delay=startup_delay, readiness=readiness)
    if workload_start == "first":
        lab.apply(*lab.workload(workload))
        lab.wait_for("pod-created", "workload", count=2 if workload == "creates-pods" else 1)
        lab.install(webhook.objects, ordering)
        if not lab.events("configuration-in-force"):
            lab.wait_in_force(webhook.configuration)
        return
    lab.install(webhook.objects, ordering)
    if ordering[-1].gate == "mutating":
        pass  # nothing is left to chance
    elif not lab.events("configuration-in-force"):
        _settle(lab, webhook, ca_lag, pinned == "yes")
    elif workload == "creates-pods" and startup_delay + cert_lag < _SURE_LEAD:
        lab.declare_racy("the controller and the webhook start at the same moment")
    lab.apply(*lab.workload(workload))


def _settle(lab: Lab, webhook: ToyWebhook, ca_lag: float, pinned: bool) -> None:
    """The workload would follow the configuration by milliseconds, and race its coming into force and its CA bundle."""
    if not pinned:
        lab.declare_racy("the workload follows the configuration by milliseconds")
        return
    if lab.events("rollout-complete", "webhook"):
        lab.wait_for_endpoints(webhook.service)
    lab.wait_in_force(webhook.configuration, with_bundle=not ca_lag and bool(lab.events("certificate-issued")))
