"""All that a lab needs to install something, probe it and give it a workload."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property

from hookrace.core.kube import CONFIGURATION_KINDS, Object, ObjectRef, dig
from hookrace.install.plan import Plan, Server
from hookrace.install.probes import ProbePlan
from hookrace.install.user_images import RealImage
from hookrace.install.workload import Workload
from hookrace.installers.batches import Batch, batches_in
from hookrace.installers.releases import Input
from hookrace.manifests.manifest import Document, Manifest, Webhook
from hookrace.manifests.routing import Elsewhere, endpoints_of


@dataclass(frozen=True)
class Installable:
    documents: Sequence[Document]
    webhooks: Sequence[Webhook]  # for conversion too, and under their own names
    plan: Plan
    probes: ProbePlan
    workload: Workload = field(default_factory=Workload)
    images: Sequence[RealImage] = ()
    releases: Sequence[Input] = (Input(),)
    samples: Sequence[Object] = ()  # the user's own objects of its kinds
    prefix: str = ""  # of its names, where it shares a cluster

    @property
    def servers(self) -> Sequence[Server]:
        return self.plan.servers

    @property
    def prerequisites(self) -> list[Object]:
        """They are not under test, so they go in first."""
        return [*self.plan.supplies, *self.probes.setup]

    @cached_property
    def batches(self) -> list[Batch]:
        return batches_in(self.documents, self.releases)

    @property
    def shipped(self) -> list[Document]:
        return [each for each in self.documents if each.is_shipped]

    @property
    def configurations(self) -> list[Object]:
        return [each.obj for each in self.shipped if each.obj["kind"] in CONFIGURATION_KINDS and each.is_installed]

    @property
    def objects(self) -> list[Object]:
        """Everything that may be written or sent."""
        requests = [
            *self.probes.probes,
            *self.probes.travellers,
            *self.workload.writes,
            *self.workload.proofs,
        ]
        written = [*self.prerequisites, *self.workload.setup, *(each.obj for each in self.documents)]
        return [*written, *(obj for each in requests for obj in (each.obj, *each.alternatives))]

    def webhook(self, key: str) -> Webhook:
        return next(each for each in self.webhooks if each.key == key)

    def live_name(self, webhook: Webhook) -> str:
        return webhook.name.replace(".", f".{self.prefix}", 1) if webhook.converts else self.prefix + webhook.name

    def blamed_for(self, error: str) -> set[str]:
        """The keys of those that an error names. A mutating and a validating webhook may share their name."""
        return {each.key for each in self.webhooks if each.is_named_in(error, self.prefix)} if error else set()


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
