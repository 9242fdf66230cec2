"""Old interface. Use hookrace.install.model.Install and hookrace.install.scenario_objects."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

from hookrace.core.kube import CONFIGURATION_KINDS, Object, ObjectRef, dig
from hookrace.install.model import Install
from hookrace.install.plan import Server
from hookrace.manifests.manifest import Document, Manifest, Webhook
from hookrace.manifests.routing import Elsewhere, endpoints_of

Installable = Install


def manifest_of(objects: Sequence[Object]) -> Manifest:
    """For the objects that a scenario installs as they are."""
    documents = [Document(each, "", 0) for each in objects]
    configurations = [each for each in documents if each.obj["kind"] in CONFIGURATION_KINDS]
    webhooks = [Webhook(each, spec, 0) for each in configurations for spec in dig(each.obj, "webhooks", default=[])]
    return Manifest(documents, webhooks)


def servers_in(manifest: Manifest) -> list[Server]:
    servers: dict[ObjectRef, Server] = {}
    for webhook in manifest.every_webhook:
        with suppress(Elsewhere):
            for endpoint in endpoints_of(manifest, webhook.service):
                new = replace(Server.of(endpoint.workload), containers=[endpoint.container["name"]])
                server = servers.setdefault(endpoint.workload.ref, new)
                server.services.append(webhook.spec["clientConfig"]["service"]["name"])
                server.webhooks.append(webhook.key)
    return list(servers.values())
