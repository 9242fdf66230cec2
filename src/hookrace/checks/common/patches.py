"""Patches that several rules offer, and the pieces that they are built from."""

from collections.abc import Sequence

from hookrace.checks.framework.evidence import Evidence
from hookrace.checks.framework.problems import NO_TRADE_OFF, Patch
from hookrace.core.kube import NAME_LABEL, Object, dig
from hookrace.install.plan import Server
from hookrace.install.probes import API_SERVER
from hookrace.manifests.manifest import Webhook
from hookrace.manifests.pod_templates import pod_spec_of
from hookrace.manifests.strategic_merge import patch_for, patch_for_webhook

NO_PATCH_NEEDS_CODE_CHANGE = Patch(
    no_patch_reason="the fix belongs in the webhook server's code, and not in the manifests"
)
NO_PATCH_FOR_ORDERING = Patch(no_patch_reason="only you can decide in which step each object should be applied")

SYSTEM_GROUPS = ["system:nodes", "system:bootstrappers", "system:serviceaccounts:kube-system"]
NOT_A_SYSTEM_USER = {
    "name": "spare-the-system-users",
    "expression": f"!request.userInfo.groups.exists(group, group in {SYSTEM_GROUPS})",
}
_NOT_THE_API_SERVER = {
    "name": "spare-the-api-server",
    "expression": f"request.userInfo.username != '{API_SERVER.username}'",
}


def serving_container(evidence: Evidence, server: Server) -> Object:
    """Return the container that answers the webhook's calls."""
    containers: list[Object] = pod_spec_of(evidence.workload_of(server))["containers"]
    return next(container for container in containers if container["name"] == server.container_names[0])


def patch_for_pod(evidence: Evidence, server: Server, container: Object, pod: Object | None = None) -> Object:
    """Return a patch that sets fields of the serving container, and optionally of its pod."""
    spec = {"containers": [{"name": server.container_names[0], **container}]} | (pod or {})
    return patch_for(evidence.workload_of(server), {"spec": {"template": {"spec": spec}}})


def readiness_probe_on_webhook_port(evidence: Evidence, server: Server) -> Patch:
    """Return a patch that makes the pod Ready only once the webhook's port is open."""
    container, port = serving_container(evidence, server), next(iter(server.port_by_webhook.values()))
    old_probe = container.get("readinessProbe", {})
    # Prefer the port's name, so that the readinessProbe stays correct if the port's number changes.
    names = [entry.get("name") for entry in container.get("ports", []) if entry.get("containerPort") == port]
    target = next((name for name in names if name), port)
    removed_handlers = {handler: None for handler in ("httpGet", "exec", "grpc") if handler in old_probe}
    change = {"readinessProbe": removed_handlers | {"tcpSocket": {"port": target}}}
    gives_up = "Readiness no longer depends on what the previous readinessProbe checked." if old_probe else NO_TRADE_OFF
    return Patch([patch_for_pod(evidence, server, change)], gives_up)


def exclude_namespaces(webhooks: Sequence[Webhook], namespaces: Sequence[str]) -> Patch:
    """Return a patch that excludes the namespaces in each webhook's namespaceSelector."""
    if not namespaces:
        return Patch()
    objects = []
    for webhook in webhooks:
        present = dig(webhook.spec, "namespaceSelector", "matchExpressions", default=[])
        added = {"key": NAME_LABEL, "operator": "NotIn", "values": list(namespaces)}
        objects.append(patch_for_webhook(webhook, {"namespaceSelector": {"matchExpressions": [*present, added]}}))
    return Patch(objects, f"The webhook no longer receives any request for objects in {', '.join(namespaces)}.")


def add_match_condition(webhooks: Sequence[Webhook], condition: dict[str, str], gives_up: str) -> Patch:
    return Patch([patch_for_webhook(webhook, {"matchConditions": [dict(condition)]}) for webhook in webhooks], gives_up)


def describe_match_condition(condition: dict[str, str]) -> str:
    return f'the matchCondition {{name: {condition["name"]}, expression: "{condition["expression"]}"}}'


def exclude_api_server(webhooks: Sequence[Webhook]) -> tuple[str, Patch]:
    """Return the advice and the patch that let the API server's own writes bypass the webhooks."""
    advice = f"Exclude the API server's own requests by adding {describe_match_condition(_NOT_THE_API_SERVER)}."
    gives_up = "The webhook no longer receives the API server's own requests."
    return advice, add_match_condition(webhooks, _NOT_THE_API_SERVER, gives_up)


def exclude_system_users(webhooks: Sequence[Webhook], which: str) -> tuple[str, Patch]:
    """Return the advice and the patch that let nodes and controllers bypass the webhooks, which `which` names."""
    advice = f"To exclude Kubernetes' system users, add {describe_match_condition(NOT_A_SYSTEM_USER)} to {which}."
    gives_up = "The webhook no longer receives requests from nodes, or from ServiceAccounts in kube-system."
    return advice, add_match_condition(webhooks, NOT_A_SYSTEM_USER, gives_up)


def remove_ca_bundles(webhooks: Sequence[Webhook]) -> Patch:
    """Return a patch that removes each caBundle from the manifest, so that only the CA injector writes the field."""
    objects = []
    for webhook in webhooks:
        if "caBundle" not in webhook.spec["clientConfig"]:
            continue
        if webhook.is_conversion:
            objects.append(remove_conversion_ca_bundle(webhook.configuration.obj))
        else:
            objects.append(patch_for_webhook(webhook, {"clientConfig": {"caBundle": None}}))
    return Patch(objects)


def remove_conversion_ca_bundle(crd: Object) -> Object:
    return patch_for(crd, {"spec": {"conversion": {"webhook": {"clientConfig": {"caBundle": None}}}}})


def correct_the_rules(evidence: Evidence, webhooks: Sequence[Webhook]) -> Patch:
    """Return the patch for webhooks whose rules match no request."""
    objects = []
    for webhook in webhooks:
        if rules := evidence.install.probe_plan.obstacle_by_webhook[webhook.key].corrected_rules:
            objects.append(patch_for_webhook(webhook, {"rules": rules}))
    if not objects:
        return Patch(no_patch_reason="only you know which requests the webhook is meant to match")
    return Patch(
        objects, "The webhook starts to receive requests. It can deny them, and they can fail while its server is down."
    )
