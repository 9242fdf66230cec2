"""OLD interface."""

from typing import Any

from hookrace.core.kube import describe, namespace_of
from hookrace.install.plan import old_types
from hookrace.install.plan.for_checks import blocked_by_network_policy, wrong_certificate, wrong_service
from hookrace.install.plan.misconfiguration import Misconfiguration
from hookrace.install.plan.similar_names import namespaced_name
from hookrace.install.plan.wiring.network_policies import NetworkPolicyFault
from hookrace.install.plan.wiring.service_faults import ServiceFault


def old_fault(fault: Any) -> old_types.Fault:
    names = {
        "selector": "selector",
        "has": "existing_ports",
        "named": "container_port",
        "strangers": "unintended_names",
    }
    names |= {"asked": "requested", "names": "listed_hosts", "day": "expiry", "source": "source_name"}
    facts = {old: getattr(fault, new) for old, new in names.items() if hasattr(fault, new)}
    facts |= {name: namespaced_name(getattr(fault, name)) for name in ("served", "source") if hasattr(fault, name)}
    if hasattr(fault, "secret"):
        facts["source"] = fault.secret
    if hasattr(fault, "server"):
        facts["server"] = describe(fault.server)
    if hasattr(fault, "intended_issuer"):
        facts |= {"meant": describe(fault.intended_issuer), "namespace": namespace_of(fault.intended_issuer)}
    if fault.ref.kind == "Certificate":
        facts["written"] = facts["secret"] = fault.obj["spec"].get("secretName")
    return old_types.Fault(fault.name, fault.ref, fault.detail, facts)


def as_old(new: Misconfiguration) -> old_types.Contradiction:
    fault = new.fault
    name: Any
    earlier, assumption = [], None
    if isinstance(fault, ServiceFault):
        name, (fix, patches) = "wrong-service", wrong_service.advice_and_patches(new)
        assumption = wrong_service.assumption_of(new)
    elif isinstance(fault, NetworkPolicyFault):
        name, fix, patches = "blocked-by-network-policy", blocked_by_network_policy.advice_for(fault), []
        assumption = blocked_by_network_policy.ASSUMPTION
        earlier = [old_fault(one) for one in blocked_by_network_policy.earlier_faults(fault)]
    else:
        name, fix, patches = (
            "wrong-certificate",
            wrong_certificate.advice_for(fault),
            wrong_certificate.patches_for(fault),
        )
    return old_types.Contradiction(
        name,
        old_fault(fault),
        new.description,
        fix,
        new.webhooks,
        new.file,
        new.line,
        new.certain,
        new.static_only,
        new.intermittent,
        new.blocked_service,
        assumption,
        patches,
        earlier,
    )
