"""The finding `blocked-by-network-policy`: a NetworkPolicy blocks the API server's calls to the webhook's port."""

from collections.abc import Iterator

from hookrace.checks.common.failing_calls import FRESH_INSTALL_TIMELINES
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
    description=(
        "On a cluster whose network plugin enforces NetworkPolicies, the API server cannot reach the webhook's port."
    ),
    how_detected=(
        "hookrace imitates a network plugin by dropping the packets that the NetworkPolicies do not allow, and a "
        "webhook call fails."
    ),
    how_to_fix="Allow ingress to the webhook's port from any source. A podSelector cannot select the API server.",
)


@RULE.detects(FRESH_INSTALL_TIMELINES)
def policies_that_drop_calls(evidence: Evidence) -> Iterator[Problem]:
    for confirmed in confirmed_misconfigurations(evidence, NetworkPolicyFault):
        fault = confirmed.misconfiguration.fault
        assert isinstance(fault, NetworkPolicyFault)
        ingress_rule = f"{{ports: [{{port: {fault.port}}}]}}"
        yield misconfiguration_problem(
            evidence,
            confirmed,
            f"Add the ingress rule {ingress_rule} to the NetworkPolicy, either without `from` or with an ipBlock for "
            "the control plane.",
            assumption="your network plugin enforces NetworkPolicies, as hookrace's stand-in for the plugin did",
            equivalent_faults=_same_fault_in_each_policy(fault),
        )


def _same_fault_in_each_policy(fault: NetworkPolicyFault) -> list[NetworkPolicyFault]:
    """Return the fault once for each policy that isolates the pod.

    An older hookrace version may have blamed any of these policies, so users may have accepted any of these keys.
    """
    fault_type = OpenOnlyToPods if fault.some_policy_opens_port_to_pods else PortClosed
    policies = fault.isolating_policies
    return [
        fault_type(policy, fault.server, fault.port, fault.some_policy_opens_port_to_pods, policies)
        for policy in policies
    ]
