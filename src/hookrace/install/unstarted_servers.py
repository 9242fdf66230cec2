"""Finds workloads that appear to serve webhooks, but run neither their real image nor a stand-in webhook server."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from hookrace.core.kube import CONFIGURATION_KINDS, Object, describe, name_of, namespace_of
from hookrace.install.model import Install
from hookrace.install.plan import host_of
from hookrace.manifests.manifest import Document, Manifest, Webhook
from hookrace.manifests.pod_templates import (
    SERVING_KINDS,
    containers_of,
    is_workload,
    pod_spec_of,
    service_account_of,
)
from hookrace.manifests.rbac import AccountPermissions
from hookrace.manifests.routing import selects, tcp_ports

_WEBHOOK_WORDS = re.compile(r"webhook|admission")
_CALL_BY_SERVICE = (
    "Refer to the server with clientConfig.service, and run the server as a Deployment, a StatefulSet or a DaemonSet."
)
_RUN_FOR_REAL = (
    "Run the real image, with --pull or --image. Or export the webhook configurations from a cluster where the "
    "workload runs, and pass them with --registered FILE."
)


class UnstartedServer(NamedTuple):
    """A workload whose webhooks were not tested."""

    workload: Document
    why_considered_a_server: str  # a clause for the finding's message
    advice: str  # what the user can do to get its webhooks tested


def unstarted_servers(install: Install) -> list[UnstartedServer]:
    """Return the workloads that appear to be webhook servers, but that serve no webhook during the test."""
    install = install.without_overrides
    manifest = install.manifest
    server_refs = {server.ref for server in install.servers}
    workloads = [document for document in manifest.documents if is_workload(document.obj)]
    # If a workload shares a known server's ServiceAccount, its permissions are no evidence that it is a server too.
    server_accounts = {_service_account_key(workload.obj) for workload in workloads if workload.ref in server_refs}
    external_webhooks = _webhooks_with_external_servers(install)
    unstarted = []
    for workload in workloads:
        is_job_or_hook = workload.obj["kind"] in ("Job", "CronJob") or workload.hooks
        if is_job_or_hook or workload.ref in server_refs or _runs_real_images(workload.obj, install):
            continue
        services = [service.obj for service in manifest.of_kind("Service") if selects(service.obj, workload.obj)]
        callers = [webhook for webhook in external_webhooks if _calls_any(webhook, services)]
        if callers:
            unstarted.append(
                UnstartedServer(
                    workload, f"the webhook {callers[0].name} calls the workload's Service", _CALL_BY_SERVICE
                )
            )
        elif services and _service_account_key(workload.obj) not in server_accounts:
            evidence = _evidence_of_registering(workload.obj, services, manifest.of_same_release_as(workload))
            if evidence:
                unstarted.append(UnstartedServer(workload, evidence, _RUN_FOR_REAL))
    return unstarted


def _webhooks_with_external_servers(install: Install) -> list[Webhook]:
    """Return the admission webhooks whose server is not in the input, so that hookrace adds a stand-in server."""
    by_key = {webhook.key: webhook for webhook in install.manifest.webhooks}
    keys = [key for server in install.servers if server.replaces_external_server for key in server.webhook_keys]
    return [by_key[key] for key in keys if key in by_key]


def _runs_real_images(workload: Object, install: Install) -> bool:
    real_images = install.inputs.images.node_names
    return all(container.get("image") in real_images for container in containers_of(pod_spec_of(workload)))


def _service_account_key(workload: Object) -> tuple[str, str]:
    return namespace_of(workload), service_account_of(pod_spec_of(workload))


def _calls_any(webhook: Webhook, services: Sequence[Object]) -> bool:
    """Return True if the webhook calls one of the Services, by reference or by its DNS name in a URL."""
    if webhook.service:
        host = f"{webhook.service.name}.{webhook.service.namespace}"
    else:
        host = host_of(webhook.url).partition(":")[0]
    for service in services:
        name = f"{name_of(service)}.{namespace_of(service)}"
        if host in (name, f"{name}.svc", f"{name}.svc.cluster.local"):
            return True
    return False


def _evidence_of_registering(workload: Object, services: Sequence[Object], manifest: Manifest) -> str | None:
    """Return why the workload probably registers its own webhooks, or None.

    Permission to update configurations is not enough, since a controller that only injects a caBundle has that too.
    """
    if workload["kind"] not in SERVING_KINDS:
        return None
    ports = [port for service in services for port in tcp_ports(service["spec"])]
    names = [name_of(service) for service in services]
    for port in ports:
        names += [str(port.get("name")), str(port.get("targetPort"))]
    is_named_like_a_webhook = any(_WEBHOOK_WORDS.search(name) for name in names)

    account = AccountPermissions.of(manifest, workload)
    # RBAC cannot restrict `create` by name, so a rule with resourceNames allows no creation.
    create_rules = [rule for rule in account.rules_on_configurations("create") if not rule.get("resourceNames")]
    has_explicit_create_rule = any("*" not in rule["resources"] for rule in create_rules)
    if has_explicit_create_rule or (create_rules and is_named_like_a_webhook):
        return "the workload has a Service, and RBAC allows it to create webhook configurations"

    empty = [document for document in manifest.of_kind(*CONFIGURATION_KINDS) if not document.obj.get("webhooks")]
    serves_tls = is_named_like_a_webhook or any(port["port"] == 443 for port in ports)
    if empty and serves_tls and account.rules_on_configurations("update", "patch"):
        return f"the workload has a Service, and RBAC allows it to update the empty {describe(empty[0].obj)}"
    return None
