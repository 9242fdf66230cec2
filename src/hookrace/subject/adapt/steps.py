"""Substitution, step by step."""

from collections.abc import Mapping
from types import MappingProxyType

from hookrace.kube import Object, ObjectRef, name_of, namespace_of
from hookrace.subject.adapt.certificates import Credentials, provide_certificate
from hookrace.subject.adapt.draft import Adapted, Draft, Overrides, Server
from hookrace.subject.adapt.placing import fit_node, park
from hookrace.subject.adapt.pods import containers_of, is_workload, pod_of
from hookrace.subject.adapt.prerequisites import prerequisites
from hookrace.subject.adapt.routing import Route
from hookrace.subject.adapt.servers import find_routes
from hookrace.subject.adapt.serving import prepare_server
from hookrace.subject.adapt.surroundings import adapt_surroundings
from hookrace.subject.manifest import Document, Manifest
from hookrace.subject.selectors import Request, rules_match

_AS_WRITTEN = Overrides()


def substitute(
    manifest: Manifest, real_images: Mapping[str, str] = MappingProxyType({}), overrides: Overrides = _AS_WRITTEN
) -> Adapted:
    """`real_images` maps an image as the manifest writes it to its loaded name. The manifest is not changed."""
    draft = Draft(manifest.copy(), real_images, overrides)
    if overrides.failure_policy:
        for webhook in draft.manifest.webhooks:
            webhook.spec["failurePolicy"] = overrides.failure_policy
    adapt_surroundings(draft)
    routes = find_routes(draft)
    servers = []
    for route in routes:
        credentials = provide_certificate(draft, route)
        prepare_server(draft, route, credentials)
        servers.append(_server(draft, route, credentials))
    with_pods = _place_workloads(draft, routes)
    early = [*draft.added, *(draft.certificates if _guards_certificates(manifest) else ())]
    needed = prerequisites(draft, with_pods, early)
    return Adapted(_with_additions(draft), needed, servers, list(dict.fromkeys(draft.substitutions)), draft.unserved)


def _place_workloads(draft: Draft, routes: list[Route]) -> list[Object]:
    """Run or park each, and return those whose pods will be created."""
    serving = {each.workload.ref for each in routes}
    with_pods = []
    for workload in filter(is_workload, draft.objects()):
        runs = ObjectRef.of(workload) in serving or all(map(draft.is_real, containers_of(pod_of(workload))))
        (fit_node if runs else park)(draft, workload)
        if runs or workload["kind"] == "Pod":
            with_pods.append(workload)
    return with_pods


def _guards_certificates(manifest: Manifest) -> bool:
    """If so, it would refuse the Certificates that hookrace adds, which the real install does not have."""
    requests = [Request("CREATE", "cert-manager.io", "v1", resource) for resource in ("issuers", "certificates")]
    return any(rules_match(webhook.spec, request) for webhook in manifest.webhooks for request in requests)


def _with_additions(draft: Draft) -> list[Document]:
    """Each addition comes as soon as its namespace is there."""
    additions = [Document(each, "", 0) for each in [*draft.certificates, *draft.added]]
    documents = [each for each in additions if not draft.manifest.find("Namespace", namespace_of(each.obj))]
    for document in draft.manifest.documents:
        if document.ref not in draft.left_out:
            documents.append(document)
        if document.obj["kind"] == "Namespace":
            documents += [each for each in additions if namespace_of(each.obj) == name_of(document.obj)]
    return documents


def _server(draft: Draft, route: Route, credentials: Credentials) -> Server:
    workload, real = route.workload.obj, draft.is_real(route.container)
    return Server(
        kind=workload["kind"],
        namespace=route.namespace,
        name=name_of(workload),
        replicas=workload["spec"].get("replicas", 1),
        selector=workload["spec"].get("selector", {}),
        services=route.services,
        webhooks=[each.key for each in route.webhooks],
        real=real,
        startup_delay=draft.overrides.delay_for(real=real),
        has_readiness_probe=bool(route.container.keys() & {"readinessProbe", "startupProbe"}),
        secret_name=credentials.secret_name,
        certificate_source=credentials.source,
        mounts_early=credentials.mounts_early,
        added=route.added,
        file=route.workload.file,
        line=route.workload.line,
    )
