"""Whether the input's NetworkPolicies let the API server reach a webhook's server."""

from hookrace.core.kube import Object, describe, dig, group_of, labels_of, namespace_of
from hookrace.install.plan.draft import Draft
from hookrace.install.plan.model import Contradiction, Fault
from hookrace.install.plan.wiring import Calls, calls_in
from hookrace.manifests.manifest import Document
from hookrace.manifests.pod_templates import is_workload, pod_of, port_number, template_of
from hookrace.manifests.routing import Elsewhere, Endpoint, endpoints_of
from hookrace.manifests.selectors import selector_matches

_WHERE = (
    "It applies where the network plugin enforces NetworkPolicy (such as Calico, Cilium or GKE Dataplane V2) "
    "and the API server is not on the pod's own node"
)
_ASSUMPTION = "a stand-in for the network plugin dropped the packets that the policies do not allow"


def check_network_policies(draft: Draft) -> None:
    if any("NetworkPolicy" in each["kind"] and group_of(each) != "networking.k8s.io" for each in draft.objects()):
        return  # a plugin's own kind of policy may allow what the standard ones do not
    for calls in calls_in(draft):
        try:
            endpoints = endpoints_of(draft.manifest, calls.ref)
        except Elsewhere:
            continue
        if (found := [_blocked(draft, calls, each) for each in endpoints]) and all(found) and (first := found[0]):
            draft.contradict(first)


def _blocked(draft: Draft, calls: Calls, endpoint: Endpoint) -> Contradiction | None:
    workload, port = endpoint.workload.obj, endpoint.port
    policies = [each for each in draft.manifest.of_kind("NetworkPolicy") if _isolates(each.obj, workload)]
    opening = [
        (policy, rule)
        for policy in policies
        for rule in dig(policy.obj, "spec", "ingress", default=[])
        if _opens(rule or {}, endpoint)
    ]
    if not policies or pod_of(workload).get("hostNetwork") or any(_admits_the_api_server(rule) for _, rule in opening):
        return None
    to_pods = {policy.ref for policy, _ in opening}
    policy = max(
        policies,
        key=lambda policy: (
            _specificity(draft, policy),
            policy.ref in to_pods,
            str(calls.ref.port) in str(dig(policy.obj, "spec", "ingress")),
        ),
    )
    if policy.ref in to_pods:
        what = (
            f"{describe(policy.obj)} opens port {port} of {describe(workload)} only to pods, "
            f"and the API server is none. {_WHERE}, "
            "unless its calls leave through an agent pod that the policy admits (konnectivity)."
        )
    else:
        closed = f"no rule opens the pod's port {port}" + (" to the API server" if opening else "")
        what = f"{describe(policy.obj)} isolates {describe(workload)}, and {closed}. {_WHERE}."
    fix = (
        f"Add the ingress rule {{ports: [{{port: {port}}}]}}, with no `from` or with an ipBlock for the control plane."
    )
    fault = "open-only-to-pods" if policy.ref in to_pods else "port-closed"
    return Contradiction(
        "blocked-by-network-policy",
        Fault.of(fault, policy.obj, port, server=describe(workload)),
        what,
        fix,
        calls.keys,
        policy.file,
        policy.line,
        certain=False,
        dropped=calls.ref,
        assumption=_ASSUMPTION,
        earlier_faults=[
            Fault.of("open-only-to-pods" if opening else "port-closed", other.obj, port, server=describe(workload))
            for other in policies
        ],
    )


def _specificity(draft: Draft, policy: Document) -> tuple[int, int]:
    """Highest for the server's own policy. A rule that is added to a wider policy opens the port of other pods too."""
    selector = dig(policy.obj, "spec", "podSelector", default={})
    selected = sum(is_workload(obj) and _isolates(policy.obj, obj) for obj in draft.objects())
    return -selected, len(selector.get("matchLabels", {})) + len(selector.get("matchExpressions", []))


def _isolates(policy: Object, workload: Object) -> bool:
    return (
        namespace_of(policy) == namespace_of(workload)
        and "Ingress" in (dig(policy, "spec", "policyTypes") or ["Ingress"])
        and selector_matches(dig(policy, "spec", "podSelector"), labels_of(template_of(workload)))
    )


def _opens(rule: Object, endpoint: Endpoint) -> bool:
    def matches(entry: Object) -> bool:
        if "port" not in entry:
            return True
        first = port_number(endpoint.container, entry["port"])
        return first is not None and first <= endpoint.port <= entry.get("endPort", first)

    entries = rule.get("ports") or [{}]
    return any(matches(each) for each in entries if each.get("protocol", "TCP") == "TCP")


def _admits_the_api_server(rule: Object | None) -> bool:
    """Its address differs by cluster, so any ipBlock may be meant for it."""
    peers = dig(rule, "from")
    return not peers or any("ipBlock" in each for each in peers)
