"""The finding `wrong-service`: calls do not get from the Service to the server's TLS port."""

from collections.abc import Iterator, Sequence

from hookrace.checks.common.closed_ports import ClosedPort, closed_port
from hookrace.checks.common.failed_starts import StartFailure, failed_start
from hookrace.checks.common.failing_calls import (
    FRESH_INSTALL_TIMELINES,
    is_routing_failure,
    problem_for_failing_calls,
    unexplained_failing_calls,
)
from hookrace.checks.common.misconfigurations import confirmed_misconfigurations, misconfiguration_problem
from hookrace.checks.common.phrases import join_names
from hookrace.checks.common.timeouts import describe_what_is_untested
from hookrace.checks.common.unrun_jobs import UnrunJobs
from hookrace.checks.framework.caveats import MISCONFIGURATION_CAVEATS, USUAL_CAVEATS
from hookrace.checks.framework.evidence import Evidence
from hookrace.checks.framework.problems import Patch, Problem, Symptom, workload_title
from hookrace.checks.framework.rules import Reads, Rule
from hookrace.core import events, migration
from hookrace.core.error_classifier import CallError
from hookrace.core.kube import Object, describe, dig, labels_of, name_of, namespace_of
from hookrace.install.plan import Misconfiguration, ServiceFault, certificate_faults, service_faults
from hookrace.manifests.manifest import Webhook
from hookrace.manifests.pod_templates import template_of
from hookrace.manifests.strategic_merge import patch_for

RULE = Rule(
    "wrong-service",
    "error",
    situations=["cold-start"],
    description=(
        "The webhook's Service does not route calls to the webhook server's TLS port, or also routes them to other "
        "pods."
    ),
    how_detected="hookrace runs the install as your manifests specify it, and a webhook call fails.",
    how_to_fix=(
        "Make the Service's selector and targetPort match the server's pods, and make the webhook's clientConfig "
        "match the Service's name and port."
    ),
    makes_redundant=[Symptom.FAILING_CALLS],
    caveats=[*USUAL_CAVEATS, UnrunJobs()],
)


@RULE.detects(FRESH_INSTALL_TIMELINES, caveats=[*MISCONFIGURATION_CAVEATS, UnrunJobs()])
def misconfigured_services(evidence: Evidence) -> Iterator[Problem]:
    for confirmed in confirmed_misconfigurations(evidence, ServiceFault):
        advice, patches = _advice_and_patches(confirmed.misconfiguration)
        assumption = _assumption(evidence, confirmed.misconfiguration)
        yield misconfiguration_problem(evidence, confirmed, advice, patches, assumption=assumption)


@RULE.detects(FRESH_INSTALL_TIMELINES)
def misdirected_calls(evidence: Evidence) -> Iterator[Problem]:
    """Report calls that the server's open ports or the API server's error show to be misrouted."""
    for calls in unexplained_failing_calls(evidence):
        if closed := closed_port(evidence, calls.server):
            yield _port_is_closed(evidence, closed, calls.events[:3])
        elif is_routing_failure(evidence, calls):
            yield problem_for_failing_calls(
                evidence, calls, _advice_for_error(calls.webhooks[0], calls.events[0].call_error)
            )


@RULE.detects(Reads.INSTALL | Reads.UNTIL_SERVER_GIVEN_UP)
def server_listens_elsewhere(evidence: Evidence) -> Iterator[Problem]:
    start = failed_start(evidence, StartFailure.CLOSED_PORT)
    if start and (closed := closed_port(evidence, start.server)):
        last_call = [start.last_failed_call] if start.last_failed_call else []
        yield _port_is_closed(
            evidence, closed, [*last_call, start.missed_deadline], describe_what_is_untested(evidence)
        )


def _port_is_closed(
    evidence: Evidence, closed: ClosedPort, shown_by: Sequence[events.TimelineEvent], untested_situations: str = ""
) -> Problem:
    """Return the problem for a real server that does not listen on its Service's targetPort."""
    server, port = closed.server, closed.port
    if port in closed.scan.on_loopback:
        summary = (
            f"The Service's targetPort is {port}, but {workload_title(server.ref)} listens on that port only on the "
            "loopback address."
        )
        advice = f"Make the server listen on all interfaces, for example with the address :{port}."
    else:
        open_ports = " or ".join(map(str, closed.scan.with_tls))
        summary = f"The Service's targetPort is {port}, but {workload_title(server.ref)} listens on port {open_ports}."
        advice = (
            f"Change the targetPort, the containerPort and any probe on that port to {open_ports}, or make the server "
            f"listen on port {port}."
        )
    webhooks = [webhook for webhook in evidence.webhooks_of(server) if server.port_by_webhook.get(webhook.key) == port]
    affected = evidence.locate_at_workload(webhooks or evidence.webhooks)
    return Problem(
        affected,
        summary,
        advice,
        [closed.scan, *shown_by],
        Patch(no_patch_reason="only you know whether the server or the manifest has the intended port"),
        what_is_untested=untested_situations or join_names(affected.names),
        key_detail=f"not-listening/{port}",
        legacy_keys=[migration.LEGACY_KEY_NEVER_ANSWERS],
        makes_redundant=[Symptom.SERVER_DOWN] if untested_situations else [],
    )


def _advice_for_error(webhook: Webhook, error: CallError) -> str:
    if error is CallError.NOT_TLS:
        return "The Service's targetPort serves plain HTTP. Set targetPort to the port on which the server serves TLS."
    if error is CallError.NO_SUCH_PATH:
        path = dig(webhook.spec, "clientConfig", "service", "path", default="/")
        return (
            f"The server does not serve the path {path}. Set clientConfig.service.path to a path that the server "
            "handles."
        )
    if error is CallError.NO_SERVICE:
        return "Set the name, namespace and port in clientConfig.service to those of the webhook server's Service."
    return (
        "Check that the Service in clientConfig.service selects the server's pods, and that its targetPort is the "
        "port on which the server listens."
    )


def _advice_and_patches(misconfiguration: Misconfiguration) -> tuple[str, list[Object]]:
    """Return how to correct a ServiceFault. There are no patches if the fix needs a new object or port."""
    advice, patches = _correction(misconfiguration)
    for masked in misconfiguration.masked_faults:
        if isinstance(masked, certificate_faults.DnsNameMissing):
            dns_names = [*masked.obj["spec"].get("dnsNames", []), *masked.hosts_to_add]
            patches.append(patch_for(masked.obj, {"spec": {"dnsNames": dns_names}}))
    return advice, patches


def _assumption(evidence: Evidence, misconfiguration: Misconfiguration) -> str | None:
    """Return what the finding assumes about a program that did not run."""
    match misconfiguration.fault:
        case service_faults.TargetPortDiffers():
            return (
                "the server listens only on the ports that its container declares; pass --image to test the real server"
            )
        case service_faults.SelectsOtherPods() as fault:
            return f"{fault.unintended_names} does not serve this webhook"
        case service_faults.WrongServiceCalled() if _server_writes_the_ca_bundle(evidence, misconfiguration):
            return (
                "the server, which writes the caBundle at run time, does not correct clientConfig.service too; pass "
                "--pull or --image to test the real server"
            )
    return None


def _server_writes_the_ca_bundle(evidence: Evidence, misconfiguration: Misconfiguration) -> bool:
    """Return True if the server generates its certificate, and may update every object that names the wrong Service."""
    servers = [server for server in evidence.servers if set(server.webhook_keys) & set(misconfiguration.webhook_keys)]
    holders = [client_config.bundle_holder.obj for client_config in misconfiguration.client_configs]
    accounts = [evidence.permissions_of(server) for server in servers if "program" in server.certificate_sources]
    return any(all(account.allows(holder, "update", "patch") for holder in holders) for account in accounts)


def _correction(misconfiguration: Misconfiguration) -> tuple[str, list[Object]]:
    fault = misconfiguration.fault
    match fault:
        case service_faults.ServiceMissing():
            return f"Add the Service {fault.called_service}, or point clientConfig.service at an existing Service.", []
        case service_faults.WrongServiceCalled():
            return _call_the_intended_service(misconfiguration, fault)
        case service_faults.SelectorMissesServer():
            selector = dict(dig(fault.server, "spec", "selector", "matchLabels") or _pod_labels(fault.server))
            patch = _patch_spec(fault.obj, selector=dict.fromkeys(fault.obj["spec"]["selector"]) | selector)
            return f"Set the Service's selector to {service_faults.format_labels(selector)}.", [patch]
        case service_faults.ServicePortMissing():
            return _call_an_existing_port(misconfiguration, fault)
        case service_faults.TargetPortUndeclared() | service_faults.TargetPortDiffers():
            return _target_the_servers_port(fault)
        case service_faults.SelectsOtherPods():
            return (
                f"Add a label to the Service's selector that only the pods of {describe(fault.server)} have.",
                _narrow_selector(fault),
            )
    return "Set the Service's selector to the labels of the webhook server's pods.", []


def _call_the_intended_service(
    misconfiguration: Misconfiguration, fault: service_faults.WrongServiceCalled
) -> tuple[str, list[Object]]:
    name, namespace = name_of(fault.obj), namespace_of(fault.obj)
    advice = f"Set clientConfig.service to name: {name} and namespace: {namespace}."
    if namespace == fault.install_namespace != fault.called_namespace:
        advice += f" If you install into {fault.called_namespace}, pass --namespace {fault.called_namespace} instead."
    return advice, _patch_client_configs(misconfiguration, name=name, namespace=namespace)


def _call_an_existing_port(
    misconfiguration: Misconfiguration, fault: service_faults.ServicePortMissing
) -> tuple[str, list[Object]]:
    if fault.likely_service_port is not None:
        advice = (
            f"Set clientConfig.service.port to {fault.likely_service_port}, or add port {fault.port} to the Service."
        )
        return advice, _patch_client_configs(misconfiguration, port=fault.likely_service_port)
    advice = f"Add port {fault.port} to the Service, with the webhook server's port as its targetPort."
    if not fault.container_port:
        return advice, []
    # Kubernetes requires a name on every port of a Service that has several ports, so name the existing ports too.
    ports = [{"name": f"port-{port['port']}"} | port for port in fault.obj["spec"].get("ports", [])]
    ports.append({"name": f"port-{fault.port}", "port": fault.port, "targetPort": fault.container_port})
    return advice, [_patch_spec(fault.obj, ports=ports)]


def _target_the_servers_port(
    fault: service_faults.TargetPortUndeclared | service_faults.TargetPortDiffers,
) -> tuple[str, list[Object]]:
    port = fault.container_port
    patches = [_patch_spec(fault.obj, ports=[{"port": fault.service_port, "targetPort": port}])] if port else []
    if isinstance(fault, service_faults.TargetPortUndeclared):
        return (
            f"Give the server's containerPort the name {fault.target_port}, or set the Service's targetPort to the "
            "port number.",
            patches,
        )
    if fault.server_is_real or fault.is_port_in_args_or_env:
        return f"Set the Service's targetPort to {port}.", patches
    # A containerPort is only informational, so the mistake may be in the containerPort and not in the targetPort.
    advice = (
        f"Find out which port the server listens on. If it is {port}, set the Service's targetPort to {port}. "
        f"If it is {fault.target_port}, correct the containerPort."
    )
    return advice, []


def _narrow_selector(fault: service_faults.SelectsOtherPods) -> list[Object]:
    """Return patches that make the Service select only the server's pods, adding a label to those pods if needed."""
    shared = {label for workload in fault.unintended_backends for label in _pod_labels(workload).items()}
    distinctive = [label for label in _pod_labels(fault.server).items() if label not in shared]
    if distinctive and len(fault.intended_backends) == 1:
        return [_patch_spec(fault.obj, selector=dict(distinctive[:1]))]
    label = {"serves-webhook": "true"}
    labelled = [_patch_spec(workload, template={"metadata": {"labels": label}}) for workload in fault.intended_backends]
    return [_patch_spec(fault.obj, selector=label), *labelled]


def _patch_client_configs(misconfiguration: Misconfiguration, **service: object) -> list[Object]:
    """Change `clientConfig.service` in each webhook that the fault breaks."""
    change = {"clientConfig": {"service": service}}
    patches = []
    for client_config in misconfiguration.client_configs:
        if client_config.webhook_name:
            patches.append(
                patch_for(
                    client_config.bundle_holder.obj, {"webhooks": [{"name": client_config.webhook_name, **change}]}
                )
            )
        else:
            patches.append(_patch_spec(client_config.bundle_holder.obj, conversion={"webhook": change}))
    return patches


def _patch_spec(obj: Object, **spec: object) -> Object:
    return patch_for(obj, {"spec": spec})


def _pod_labels(workload: Object) -> dict[str, str]:
    return labels_of(template_of(workload))
