"""Substitution, step by step."""

import hashlib
import json
from collections.abc import Mapping
from dataclasses import replace
from types import MappingProxyType

from hookrace.kube import Object, ObjectRef, describe, name_of, namespace_of
from hookrace.subject.adapt.certificates import Credentials, provide_certificate
from hookrace.subject.adapt.conduct import Conduct, budgets_of, conduct_of
from hookrace.subject.adapt.draft import Adapted, Draft, Overrides, Server, conversion_key
from hookrace.subject.adapt.issuers import mark_signers
from hookrace.subject.adapt.network import check_network_policies
from hookrace.subject.adapt.placing import fit_node, park
from hookrace.subject.adapt.pods import containers_of, is_workload, pod_of, template_of
from hookrace.subject.adapt.prerequisites import prerequisites
from hookrace.subject.adapt.routing import Route
from hookrace.subject.adapt.servers import find_routes
from hookrace.subject.adapt.serving import prepare_server, put_idler
from hookrace.subject.adapt.surroundings import adapt_surroundings
from hookrace.subject.adapt.wiring import check_wiring
from hookrace.subject.manifest import Document, Manifest
from hookrace.subject.selectors import Request, rules_match

_AS_WRITTEN = Overrides()


def substitute(
    manifest: Manifest, real_images: Mapping[str, str] = MappingProxyType({}), overrides: Overrides = _AS_WRITTEN
) -> Adapted:
    """`real_images` maps an image as the manifest writes it to its loaded name. The manifest is not changed."""
    draft = Draft(manifest, real_images, overrides)
    if overrides.failure_policy:
        for webhook in draft.manifest.webhooks:
            webhook.spec["failurePolicy"] = overrides.failure_policy
    adapt_surroundings(draft)
    check_wiring(draft)
    check_network_policies(draft)
    mark_signers(draft)
    routes = find_routes(draft)
    servers = []
    for route in routes:
        digest = _mark_template(route.workload.obj)
        credentials = provide_certificate(draft, route)
        conduct = conduct_of(draft.manifest, route.workload.obj, route.container)
        prepare_server(draft, route, credentials)
        servers.append(replace(_server(draft, route, credentials, conduct), digest=digest))
    with_pods = _place_workloads(draft, routes)
    early = [*draft.added, *(draft.certificates if _guards_certificates(manifest) else ())]
    needed, added = prerequisites(draft, with_pods, early), draft.certificates
    for undo in reversed(draft.undos):
        undo()
    needed = [each for each in needed if each not in added or each in draft.certificates]
    substitutions, notes = (list(dict.fromkeys(each)) for each in (draft.substitutions, draft.notes))
    return Adapted(
        _with_additions(draft), needed, servers, substitutions, draft.contradictions, notes, draft.brings_issuer
    )


def _mark_template(workload: Object) -> str:
    """So that the stand-in is rolled in an upgrade exactly when the real server would be."""
    template = template_of(workload)
    digest = hashlib.sha256(json.dumps(template, sort_keys=True, default=str).encode()).hexdigest()[:12]
    template.setdefault("metadata", {}).setdefault("annotations", {})["hookrace.dev/written"] = digest
    return digest


def _place_workloads(draft: Draft, routes: list[Route]) -> list[Object]:
    """Run or park each, and return those whose pods will be created."""
    serving = {each.workload.ref for each in routes}
    hooks = {each.ref for each in draft.manifest.of_kind("Job", "Pod") if each.hooks and each.origin.tool == "helm"}
    with_pods = []
    for workload in filter(is_workload, draft.objects()):
        runs = ObjectRef.of(workload) in serving or all(map(draft.is_real, containers_of(pod_of(workload))))
        if not runs and ObjectRef.of(workload) in draft.strangers:
            put_idler(draft, workload, "only sleeps", "tolerant")
            runs = True
        elif not runs and ObjectRef.of(workload) in hooks:  # Helm waits for it
            put_idler(draft, workload, "succeeds at once", "sleep", "0")
            runs = True
        (fit_node if runs else park)(draft, workload)
        for budget in () if runs else budgets_of(draft.manifest, workload):
            if any(budget in budgets_of(draft.manifest, each.workload.obj) for each in routes):
                draft.leave_out(budget.obj, f"it counts on the pods of {describe(workload)}, which do not run here")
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
        if document.origin.shipped:
            documents.append(replace(document, obj=document.origin.shipped))
        elif document.ref not in draft.left_out:
            documents.append(document)
        if document.obj["kind"] == "Namespace":
            here = [each for each in additions if namespace_of(each.obj) == name_of(document.obj)]
            documents += [replace(each, stage=document.stage) for each in here]
    return documents


def _server(draft: Draft, route: Route, credentials: Credentials, conduct: Conduct) -> Server:
    workload, real = route.workload.obj, draft.is_real(route.container)
    return Server(
        kind=workload["kind"],
        namespace=route.namespace,
        name=name_of(workload),
        replicas=workload["spec"].get("replicas", 1),
        selector=workload["spec"].get("selector", {}),
        services=route.services,
        webhooks=[*(each.key for each in route.webhooks), *map(conversion_key, route.conversions)],
        real=real,
        startup_delay=draft.overrides.delay_for(real=real),
        has_readiness_probe=bool(route.container.keys() & {"readinessProbe", "startupProbe"}),
        secret_name=credentials.secret_name,
        certificate_source=credentials.source,
        mounts_early=credentials.mounts_early,
        self_signed=credentials.self_signed,
        container=route.container["name"],
        port=route.ports[0],
        conduct=conduct,
        added=route.added,
        file=route.workload.file,
        line=route.workload.line,
    )
