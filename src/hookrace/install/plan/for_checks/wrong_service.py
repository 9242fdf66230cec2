"""The advice, patches and assumptions of `wrong-service`."""

from hookrace.core.kube import Object, describe, dig, labels_of, name_of, namespace_of
from hookrace.install.plan.certificates import certificate_faults
from hookrace.install.plan.misconfiguration import Misconfiguration
from hookrace.install.plan.wiring import service_faults
from hookrace.manifests.pod_templates import template_of
from hookrace.manifests.strategic_merge import patch_for


def advice_and_patches(misconfiguration: Misconfiguration) -> tuple[str, list[Object]]:
    """Return how to correct a ServiceFault. There are no patches if the fix needs a new object or port."""
    advice, patches = _correction(misconfiguration)
    for masked in misconfiguration.masked_faults:
        if isinstance(masked, certificate_faults.DnsNameMissing):
            dns_names = [*masked.obj["spec"].get("dnsNames", []), *masked.hosts_to_add]
            patches.append(patch_for(masked.obj, {"spec": {"dnsNames": dns_names}}))
    return advice, patches


def assumption_of(misconfiguration: Misconfiguration) -> str | None:
    """Return what the finding assumes about a program that did not run."""
    match misconfiguration.fault:
        case service_faults.TargetPortDiffers():
            return "the server listens only where its container says; pass --image to ask the real one"
        case service_faults.SelectsOtherPods() as fault:
            return f"{fault.unintended_names} does not serve this webhook"
    return None


def _correction(misconfiguration: Misconfiguration) -> tuple[str, list[Object]]:
    fault = misconfiguration.fault
    match fault:
        case service_faults.ServiceMissing():
            return f"Add Service {fault.called}, or call another.", []
        case service_faults.WrongServiceCalled():
            return _call_the_intended_service(misconfiguration, fault)
        case service_faults.SelectorMissesServer():
            selector = dict(dig(fault.server, "spec", "selector", "matchLabels") or _pod_labels(fault.server))
            patch = _patch_spec(fault.obj, selector=dict.fromkeys(fault.obj["spec"]["selector"]) | selector)
            return f"Set its selector to {service_faults.format_labels(selector)}.", [patch]
        case service_faults.ServicePortMissing():
            return _call_an_existing_port(misconfiguration, fault)
        case service_faults.TargetPortUndeclared() | service_faults.TargetPortDiffers():
            return _target_the_servers_port(fault)
        case service_faults.SelectsOtherPods():
            return f"Select by a label that only the pods of {describe(fault.server)} have.", _narrow_selector(fault)
    return "Set its selector to the labels of the server's pods.", []


def _call_the_intended_service(
    misconfiguration: Misconfiguration, fault: service_faults.WrongServiceCalled
) -> tuple[str, list[Object]]:
    name, namespace = name_of(fault.obj), namespace_of(fault.obj)
    advice = f"Set clientConfig.service to name: {name} and namespace: {namespace}."
    if namespace == fault.install_namespace != fault.called_namespace:
        advice += f" If you install into {fault.called_namespace}, pass --namespace {fault.called_namespace} instead."
    return advice, _patch_callers(misconfiguration, name=name, namespace=namespace)


def _call_an_existing_port(
    misconfiguration: Misconfiguration, fault: service_faults.ServicePortMissing
) -> tuple[str, list[Object]]:
    if fault.likely_service_port is not None:
        advice = (
            f"Set clientConfig.service.port to {fault.likely_service_port}, or give the Service a port {fault.port}."
        )
        return advice, _patch_callers(misconfiguration, port=fault.likely_service_port)
    advice = f"Give the Service a port {fault.port} that targets the server's."
    if not fault.container_port:
        return advice, []
    # A Service with several ports must name them all.
    ports = [{"name": f"port-{port['port']}"} | port for port in fault.obj["spec"].get("ports", [])]
    ports.append({"name": f"port-{fault.port}", "port": fault.port, "targetPort": fault.container_port})
    return advice, [_patch_spec(fault.obj, ports=ports)]


def _target_the_servers_port(
    fault: service_faults.TargetPortUndeclared | service_faults.TargetPortDiffers,
) -> tuple[str, list[Object]]:
    port = fault.container_port
    patches = [_patch_spec(fault.obj, ports=[{"port": fault.service_port, "targetPort": port}])] if port else []
    if isinstance(fault, service_faults.TargetPortUndeclared):
        return f"Name the server's containerPort {fault.target_port}, or target it by number.", patches
    if fault.server_is_real or fault.is_configured:
        return f"Set its targetPort to {port}.", patches
    # A containerPort only describes the program, so it may be the containerPort that is wrong.
    advice = (
        f"Find out which port the server listens on. If it is {port}, set the Service's targetPort to that. "
        f"If it is {fault.target_port}, correct the containerPort."
    )
    return advice, []


def _narrow_selector(fault: service_faults.SelectsOtherPods) -> list[Object]:
    """Select by a label that only the server has, or else add such a label."""
    shared = {label for workload in fault.unintended_backends for label in _pod_labels(workload).items()}
    distinctive = [label for label in _pod_labels(fault.server).items() if label not in shared]
    if distinctive and len(fault.intended_backends) == 1:
        return [_patch_spec(fault.obj, selector=dict(distinctive[:1]))]
    label = {"serves-webhook": "true"}
    labelled = [_patch_spec(workload, template={"metadata": {"labels": label}}) for workload in fault.intended_backends]
    return [_patch_spec(fault.obj, selector=label), *labelled]


def _patch_callers(misconfiguration: Misconfiguration, **service: object) -> list[Object]:
    """Change `clientConfig.service` in each webhook that the fault breaks."""
    change = {"clientConfig": {"service": service}}
    patches = []
    for caller in misconfiguration.callers:
        if caller.webhook_name:
            patches.append(patch_for(caller.owner.obj, {"webhooks": [{"name": caller.webhook_name, **change}]}))
        else:
            patches.append(_patch_spec(caller.owner.obj, conversion={"webhook": change}))
    return patches


def _patch_spec(obj: Object, **spec: object) -> Object:
    return patch_for(obj, {"spec": spec})


def _pod_labels(workload: Object) -> dict[str, str]:
    return labels_of(template_of(workload))
