"""Checks whether the install's NetworkPolicies let the API server reach each webhook's port."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from hookrace.core.kube import Object, describe, dig, labels_of, namespace_of
from hookrace.install.plan.client_configs import ClientConfig
from hookrace.install.plan.misconfiguration import Fault, Misconfiguration
from hookrace.install.plan.wiring.backends import Endpoint, Wiring
from hookrace.install.plan.wiring.resolution import group_by_service
from hookrace.install.plan.workloads import workloads_in
from hookrace.manifests.manifest import Document, Manifest, ServiceRef
from hookrace.manifests.pod_templates import pod_spec_of, port_number, template_of
from hookrace.manifests.selectors import selector_matches

_WHEN_CALLS_ARE_BLOCKED = (
    "This blocks webhook calls if the network plugin enforces NetworkPolicy (as Calico, Cilium and GKE Dataplane V2 "
    "do) and the API server is not on the same node as the pod"
)


@dataclass(frozen=True)
class NetworkPolicyFault(Fault):
    """NetworkPolicies isolate the server's pods, and no ingress rule allows the API server.

    `obj` is the policy to which a rule should be added.
    """

    fails_with_any_server = False
    server: Object
    port: int
    some_policy_opens_port_to_pods: bool  # One of the isolating policies opens the port, but only to pods.
    isolating_policies: Sequence[Object] = field(compare=False)

    @property
    def id_suffix(self) -> str:
        return str(self.port)


@dataclass(frozen=True)
class OpenOnlyToPods(NetworkPolicyFault):
    """The policy opens the port, but only to pods."""

    name = "open-only-to-pods"

    @property
    def description(self) -> str:
        return (
            f"{describe(self.obj)} opens port {self.port} of {describe(self.server)} only to pods, but the API "
            f"server's calls do not come from a pod. {_WHEN_CALLS_ARE_BLOCKED}. The calls still arrive if the cluster "
            "relays them through a konnectivity agent pod that the policy allows."
        )


@dataclass(frozen=True)
class PortClosed(NetworkPolicyFault):
    """The policy does not open the port at all."""

    name = "port-closed"

    @property
    def description(self) -> str:
        source_clause = " to the API server" if self.some_policy_opens_port_to_pods else ""
        return (
            f"{describe(self.obj)} isolates {describe(self.server)}, and no ingress rule opens the pod's port "
            f"{self.port}{source_clause}. {_WHEN_CALLS_ARE_BLOCKED}."
        )


def check_network_policies(wiring: Wiring, client_configs: Sequence[ClientConfig]) -> list[Misconfiguration]:
    """Return a misconfiguration for each called port whose endpoints are all closed to the API server."""
    manifest = wiring.manifest
    if any("NetworkPolicy" in doc.ref.kind and doc.ref.group != "networking.k8s.io" for doc in manifest.documents):
        return []  # A plugin-specific policy, such as a CiliumNetworkPolicy, may allow the traffic, so report nothing.
    misconfigurations = []
    for called, webhooks in group_by_service(
        [client_config for client_config in client_configs if client_config.webhook_key]
    ).items():
        endpoints = wiring.endpoints(called)
        if endpoints and all(_is_closed(manifest, endpoint) for endpoint in endpoints):
            misconfigurations.append(_misconfiguration_for_closed_port(manifest, called, endpoints[0], webhooks))
    return misconfigurations


def _is_closed(manifest: Manifest, endpoint: Endpoint) -> bool:
    policies = _isolating_policies(manifest, endpoint)
    if not policies or pod_spec_of(endpoint.workload.obj).get("hostNetwork"):
        return False
    return not any(_admits_the_api_server(rule) for policy in policies for rule in _rules_that_open(policy, endpoint))


def _misconfiguration_for_closed_port(
    manifest: Manifest, called: ServiceRef, endpoint: Endpoint, webhooks: Sequence[ClientConfig]
) -> Misconfiguration:
    """Report the fault on the most specific policy, because a rule in a wider policy would expose other pods too."""
    policies = _isolating_policies(manifest, endpoint)

    def suitability(policy: Document) -> tuple[int, int, bool, bool]:
        selector = dig(policy.obj, "spec", "podSelector", default={})
        isolated_workloads = sum(_isolates(policy.obj, workload.obj) for workload in workloads_in(manifest))
        requirements = len(selector.get("matchLabels", {})) + len(selector.get("matchExpressions", []))
        mentions_service_port = str(called.port) in str(dig(policy.obj, "spec", "ingress"))
        return -isolated_workloads, requirements, bool(_rules_that_open(policy, endpoint)), mentions_service_port

    blamed = max(policies, key=suitability)
    fault_type = OpenOnlyToPods if _rules_that_open(blamed, endpoint) else PortClosed
    fault = fault_type(
        blamed.obj,
        endpoint.workload.obj,
        endpoint.port,
        some_policy_opens_port_to_pods=any(_rules_that_open(policy, endpoint) for policy in policies),
        isolating_policies=tuple(policy.obj for policy in policies),
    )
    return Misconfiguration(fault, tuple(webhooks), blamed.file, blamed.line, blocked_service=called)


def _isolating_policies(manifest: Manifest, endpoint: Endpoint) -> list[Document]:
    return [policy for policy in manifest.of_kind("NetworkPolicy") if _isolates(policy.obj, endpoint.workload.obj)]


def _isolates(policy: Object, workload: Object) -> bool:
    return (
        namespace_of(policy) == namespace_of(workload)
        and "Ingress" in (dig(policy, "spec", "policyTypes") or ["Ingress"])
        and selector_matches(dig(policy, "spec", "podSelector"), labels_of(template_of(workload)))
    )


def _rules_that_open(policy: Document, endpoint: Endpoint) -> list[Object]:
    """Return the policy's ingress rules that cover the endpoint's port, whatever sources they admit."""
    rules = [rule or {} for rule in dig(policy.obj, "spec", "ingress", default=[])]
    return [rule for rule in rules if any(_covers_port(entry, endpoint) for entry in rule.get("ports") or [{}])]


def _covers_port(entry: Object, endpoint: Endpoint) -> bool:
    if entry.get("protocol", "TCP") != "TCP":
        return False
    if "port" not in entry:
        return True
    first = port_number(endpoint.container, entry["port"])
    return first is not None and first <= endpoint.port <= entry.get("endPort", first)


def _admits_the_api_server(rule: Object) -> bool:
    """Return True if the rule allows all sources or has an ipBlock.

    The API server's address differs between clusters, so any ipBlock is assumed to include it.
    """
    peers = rule.get("from")
    return not peers or any("ipBlock" in peer for peer in peers)
