"""The advice and assumption of `blocked-by-network-policy`. It has no patch."""

from hookrace.install.plan.wiring.network_policies import NetworkPolicyFault, OpenOnlyToPods, PortClosed

ASSUMPTION = "a stand-in for the network plugin dropped the packets that the policies do not allow"


def advice_for(fault: NetworkPolicyFault) -> str:
    rule = f"{{ports: [{{port: {fault.port}}}]}}"
    return f"Add the ingress rule {rule}, with no `from` or with an ipBlock for the control plane."


def earlier_faults(fault: NetworkPolicyFault) -> list[NetworkPolicyFault]:
    """An earlier release may have blamed any isolating policy, so users may have accepted any of these ids."""
    fault_type = OpenOnlyToPods if fault.is_open_to_pods else PortClosed
    policies = fault.isolating_policies
    return [fault_type(policy, fault.server, fault.port, fault.is_open_to_pods, policies) for policy in policies]
