"""Finds workloads that appear to serve webhooks, but that neither really run nor get a stand-in server."""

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
    pod_of,
    service_account_of,
)
from hookrace.manifests.rbac import Account
from hookrace.manifests.routing import selects, tcp_ports

_WEBHOOK_WORDS = re.compile(r"webhook|admission")
_CALL_BY_SERVICE = "Call it by clientConfig.service, and run it as a Deployment, a StatefulSet or a DaemonSet."
_RUN_FOR_REAL = (
    "Run it for real, with --pull or --image. Or give the configurations of a cluster where it runs "
    "with --registered FILE."
)


class UnstartedServer(NamedTuple):
    """A workload whose webhooks were not tested."""

    workload: Document
    evidence: str  # why it is taken for a webhook server
    advice: str  # how the user can have it tested


def unstarted_servers(install: Install) -> list[UnstartedServer]:
    """Return the workloads that the input shows to be webhook servers, although they serve nothing in the test."""
    install = install.without_overrides
    manifest = install.manifest
    server_refs = {server.ref for server in install.servers}
    workloads = [document for document in manifest.documents if is_workload(document.obj)]
    # The permissions of a known server's account say nothing about other workloads that use the same account.
    server_accounts = {_account_of(workload.obj) for workload in workloads if workload.ref in server_refs}
    external_webhooks = _webhooks_with_external_servers(install)
    unstarted = []
    for workload in workloads:
        is_task = workload.obj["kind"] in ("Job", "CronJob") or workload.hooks
        if is_task or workload.ref in server_refs or _really_runs(workload.obj, install):
            continue
        services = [service.obj for service in manifest.of_kind("Service") if selects(service.obj, workload.obj)]
        callers = [webhook for webhook in external_webhooks if _calls_any(webhook, services)]
        if callers:
            unstarted.append(UnstartedServer(workload, f"{callers[0].name} calls its Service", _CALL_BY_SERVICE))
        elif services and _account_of(workload.obj) not in server_accounts:
            evidence = _evidence_of_registering(workload.obj, services, manifest.around(workload))
            if evidence:
                unstarted.append(UnstartedServer(workload, evidence, _RUN_FOR_REAL))
    return unstarted


def _webhooks_with_external_servers(install: Install) -> list[Webhook]:
    """Return the admission webhooks for which hookrace adds a server, because it finds none in the input."""
    by_key = {webhook.key: webhook for webhook in install.manifest.webhooks}
    keys = [key for server in install.servers if server.added for key in server.webhooks]
    return [by_key[key] for key in keys if key in by_key]


def _really_runs(workload: Object, install: Install) -> bool:
    real_images = install.inputs.images.node_names
    return all(container.get("image") in real_images for container in containers_of(pod_of(workload)))


def _account_of(workload: Object) -> tuple[str, str]:
    return namespace_of(workload), service_account_of(pod_of(workload))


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

    account = Account.of(manifest, workload)
    # RBAC cannot restrict `create` by name, so a rule with resourceNames allows no creation.
    create_rules = [rule for rule in account.rules_on_configurations("create") if not rule.get("resourceNames")]
    names_the_resource = any("*" not in rule["resources"] for rule in create_rules)
    if names_the_resource or (create_rules and is_named_like_a_webhook):
        return "it has a Service, and may create webhook configurations"

    empty = [document for document in manifest.of_kind(*CONFIGURATION_KINDS) if not document.obj.get("webhooks")]
    serves_tls = is_named_like_a_webhook or any(port["port"] == 443 for port in ports)
    if empty and serves_tls and account.rules_on_configurations("update", "patch"):
        return f"it has a Service, and may fill the empty {describe(empty[0].obj)}"
    return None
