"""Substitution, step by step."""

from collections.abc import Mapping
from copy import deepcopy
from types import MappingProxyType

from hookrace.kube import Object, name_of
from hookrace.subject.adapt.certificates import Credentials, provide_certificate
from hookrace.subject.adapt.install import Backend, Draft, Install
from hookrace.subject.adapt.placing import fit_node, park
from hookrace.subject.adapt.pods import containers_of, is_workload, pod_of
from hookrace.subject.adapt.prerequisites import prerequisites
from hookrace.subject.adapt.routing import Server
from hookrace.subject.adapt.servers import find_servers
from hookrace.subject.adapt.serving import prepare_server
from hookrace.subject.adapt.surroundings import adapt_surroundings
from hookrace.subject.manifest import Manifest


def substitute(
    manifest: Manifest,
    toy_image: str,
    real_images: Mapping[str, str] = MappingProxyType({}),
    startup_delay: float = 0,
) -> Install:
    """`real_images` maps an image as the manifest writes it to its loaded name. The manifest is not changed."""
    draft = Draft(deepcopy(manifest), toy_image, real_images, startup_delay)
    adapt_surroundings(draft)
    servers = find_servers(draft)
    backends = []
    for server in servers:
        credentials = provide_certificate(draft, server)
        prepare_server(draft, server, credentials)
        backends.append(_backend(draft, server, credentials))
    with_pods = _place_workloads(draft, servers)
    needed = prerequisites(draft, with_pods)
    return Install(
        documents=[each for each in draft.manifest.documents if id(each.obj) not in draft.left_out],
        prerequisites=needed,
        backends=backends,
        certificates=draft.certificates,
        substitutions=list(dict.fromkeys(draft.substitutions)),
        unserved=draft.unserved,
    )


def _place_workloads(draft: Draft, servers: list[Server]) -> list[Object]:
    """Run or park each, and return those whose pods will be created."""
    serving = {id(each.workload.obj) for each in servers}
    with_pods = []
    for workload in filter(is_workload, draft.objects()):
        runs = id(workload) in serving or all(map(draft.is_real, containers_of(pod_of(workload))))
        (fit_node if runs else park)(draft, workload)
        if runs or workload["kind"] == "Pod":
            with_pods.append(workload)
    return with_pods


def _backend(draft: Draft, server: Server, credentials: Credentials) -> Backend:
    workload = server.workload.obj
    return Backend(
        kind=workload["kind"],
        namespace=server.namespace,
        name=name_of(workload),
        replicas=workload["spec"].get("replicas", 1),
        services=server.services,
        webhooks=[each.key for each in server.webhooks],
        real=draft.is_real(server.container),
        secret_name=credentials.secret_name,
        dns_names=server.dns_names,
        certificate_source=credentials.source,
        added=server.added,
        file=server.workload.file,
        line=server.workload.line,
    )
