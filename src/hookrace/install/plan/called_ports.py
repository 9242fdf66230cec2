"""Each port that is called, and a stand-in for each server that is not in the input."""

from contextlib import suppress
from dataclasses import dataclass, field
from urllib.parse import urlsplit

from hookrace.core.kube import Object, ObjectRef, dig, name_of, namespace_of
from hookrace.install.plan.draft import Draft
from hookrace.install.plan.model import BundleToFill, ContainerRef
from hookrace.manifests.manifest import Document, Manifest, ServiceRef, conversion_key, service_of
from hookrace.manifests.routing import Elsewhere, endpoints_of

NAMESPACE = "hookrace-standin"
_PORT = 8443


@dataclass(frozen=True)
class Caller:
    """A webhook, a CRD's conversion, or an APIService, which has no key."""

    key: str
    owner: Document
    spec: Object  # it holds the review versions
    client: Object  # it holds the Service or the URL, and the caBundle

    @property
    def service(self) -> ServiceRef | None:
        return service_of(self.client)

    @property
    def webhooks(self) -> list[str]:
        return [self.spec["name"]] if "name" in self.spec else []


@dataclass
class Route:
    """A port of a container, and all that calls it."""

    workload: Document
    container: Object
    port: int
    added: bool = False
    services: list[str] = field(default_factory=list)
    callers: list[Caller] = field(default_factory=list)

    @property
    def ref(self) -> ContainerRef:
        return ContainerRef(self.workload.ref, self.container["name"])

    @property
    def namespace(self) -> str:
        return namespace_of(self.workload.obj)

    @property
    def keys(self) -> list[str]:
        return [each.key for each in self.callers if each.key]

    @property
    def verifying(self) -> list[Caller]:
        return [each for each in self.callers if not each.client.get("insecureSkipTLSVerify")]

    @property
    def hosts(self) -> list[str]:
        """The names that its certificate is checked for."""
        called = (each.service.name for each in self.verifying if each.service)
        return [f"{name}.{self.namespace}.svc" for name in dict.fromkeys(self.services if self.added else called)]


def callers_in(manifest: Manifest) -> list[Caller]:
    found = [Caller(each.key, each.configuration, each.spec, each.spec["clientConfig"]) for each in manifest.webhooks]
    for crd in manifest.of_kind("CustomResourceDefinition"):
        if client := dig(crd.obj, "spec", "conversion", "webhook", "clientConfig"):
            spec = crd.obj["spec"]["conversion"]["webhook"]
            found.append(Caller(conversion_key(name_of(crd.obj)), crd, spec, client))
    for api in manifest.of_kind("APIService"):
        if dig(api.obj, "spec", "service", "name") and dig(api.obj, "spec", "service", "namespace"):
            found.append(Caller("", api, {}, api.obj["spec"]))
    return found


def find_routes(draft: Draft) -> list[Route]:
    in_file: dict[tuple[ObjectRef, int], Route] = {}
    added: dict[str, Route] = {}
    for caller in callers_in(draft.manifest):
        ref = caller.service
        try:
            endpoints = endpoints_of(draft.manifest, ref)
        except Elsewhere as why:
            host = f"{ref.namespace}/{ref.name}" if ref else host_of(caller.client.get("url"))
            if caller.key and ref not in draft.missing:
                if host not in added:
                    added[host] = _add_server(draft, caller, f"standin-{len(added) + 1}")
                _redirect(draft, caller, added[host], str(why))
            continue
        assert ref
        for each in endpoints:
            route = in_file.setdefault((each.workload.ref, each.port), Route(each.workload, each.container, each.port))
            route.services = list(dict.fromkeys([*route.services, ref.name]))
            route.callers.append(caller)
    return [*in_file.values(), *added.values()]


def host_of(url: str | None) -> str:
    with suppress(ValueError):
        return urlsplit(url or "").netloc
    return str(url)


def _add_server(draft: Draft, caller: Caller, name: str) -> Route:
    container = {
        "name": "webhook",
        "image": "stand-in",
        "ports": [{"containerPort": _PORT}],
        "readinessProbe": {"tcpSocket": {"port": _PORT}, "periodSeconds": 1},
    }
    deployment = {
        "apiVersion": "apps/v1",
        "kind": "Deployment",
        "metadata": {"name": name, "namespace": NAMESPACE},
        "spec": {
            "replicas": 1,
            "selector": {"matchLabels": {"app": name}},
            "template": {"metadata": {"labels": {"app": name}}, "spec": {"containers": [container]}},
        },
    }
    # A server elsewhere needs no permission from its own webhook to be reached.
    spec = {"selector": {"app": name}, "ports": [{"port": 443, "targetPort": _PORT}], "publishNotReadyAddresses": True}
    service = {"apiVersion": "v1", "kind": "Service", "metadata": {"name": name, "namespace": NAMESPACE}, "spec": spec}
    draft.added += [service, deployment]
    return Route(Document(deployment, caller.owner.file, caller.owner.line), container, _PORT, True, [name])


def _redirect(draft: Draft, caller: Caller, route: Route, why: str) -> None:
    owner, ref = caller.owner.obj, caller.service
    service = next(each for each in draft.added if name_of(each) == route.services[0])
    route.callers.append(caller)
    draft.work_of(None).bundles.append(BundleToFill(owner, caller.webhooks, redirect=service))
    if ref:
        draft.rely_on_outside(owner, f"the server behind Service {ref.namespace}/{ref.name} is missing")
    which = caller.webhooks[0] if caller.webhooks else "its conversion webhook"
    draft.note(owner, f"edited, so that {which} calls the added stand-in {NAMESPACE}/{name_of(service)}, because {why}")
