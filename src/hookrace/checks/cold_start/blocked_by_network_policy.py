"""The finding `blocked-by-network-policy`: a NetworkPolicy keeps the API server from the webhook's port."""

from collections.abc import Iterator

from hookrace.checks.common.failing_calls import OWN_INSTALL
from hookrace.checks.common.misconfigurations import confirmed_misconfigurations, misconfiguration_problem
from hookrace.checks.framework.evidence import Evidence
from hookrace.checks.framework.problems import Problem
from hookrace.checks.framework.rules import Rule
from hookrace.install.plan import NetworkPolicyFault, OpenOnlyToPods, PortClosed

RULE = Rule(
    "blocked-by-network-policy",
    "warning",
    situations=["cold-start"],
    basis="stand-in",
    means="Where a network plugin enforces NetworkPolicies, the API server cannot reach the webhook's port.",
    shown="A stand-in for the plugin drops the packets that the policies forbid, and a real call fails.",
    fix="Allow ingress to the webhook's port from any source. A podSelector cannot select the API server.",
)


@RULE.detects(OWN_INSTALL)
def policies_that_drop_calls(evidence: Evidence) -> Iterator[Problem]:
    for confirmed in confirmed_misconfigurations(evidence, NetworkPolicyFault):
        fault = confirmed.misconfiguration.fault
        assert isinstance(fault, NetworkPolicyFault)
        ingress_rule = f"{{ports: [{{port: {fault.port}}}]}}"
        yield misconfiguration_problem(
            evidence,
            confirmed,
            f"Add the ingress rule {ingress_rule}, with no `from` or with an ipBlock for the control plane.",
            assumption="a stand-in for the network plugin dropped the packets that the policies do not allow",
            equivalent_faults=_same_fault_in_each_policy(fault),
        )


def _same_fault_in_each_policy(fault: NetworkPolicyFault) -> list[NetworkPolicyFault]:
    """An earlier release may have blamed any policy that isolates the pod, so users may have accepted any of them."""
    fault_type = OpenOnlyToPods if fault.is_open_to_pods else PortClosed
    policies = fault.isolating_policies
    return [fault_type(policy, fault.server, fault.port, fault.is_open_to_pods, policies) for policy in policies]
