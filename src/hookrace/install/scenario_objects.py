"""Builds an `Install` from objects that a scenario creates in code. The objects run unchanged, without stand-ins."""

from collections.abc import Collection, Sequence
from dataclasses import replace

from hookrace.core.kube import CONFIGURATION_KINDS, Object, dig, namespace_of
from hookrace.install.model import Install
from hookrace.install.plan import Plan, servers_in
from hookrace.install.probes import PLAIN_NAMESPACE, build_probes
from hookrace.manifests.manifest import Document, Manifest, Webhook, copy_of
from hookrace.manifests.reading.namespacing import fill_namespaces


def install_of_objects(objects: Sequence[Object], namespace: str, probe_namespaces: Collection[str]) -> Install:
    """Return an install of the objects. Objects without a namespace are put into `namespace`.

    No namespace is created for the probes (test requests), so a probe is kept only if its object is cluster-scoped or
    is in one of `probe_namespaces`.
    """
    copies = [copy_of(obj) for obj in objects]
    fill_namespaces(copies, namespace)
    manifest = manifest_of(copies)
    probe_plan = build_probes(manifest)
    for probe in probe_plan.probes:
        for obj in (probe.obj, *probe.alternative_objects):
            if namespace_of(obj) == PLAIN_NAMESPACE:
                obj["metadata"]["namespace"] = namespace
    probes = [probe for probe in probe_plan.probes if namespace_of(probe.obj) in ("", *probe_namespaces)]
    return Install(
        documents=manifest.documents,
        webhooks=manifest.every_webhook,
        plan=Plan(servers_in(manifest)),
        probe_plan=replace(probe_plan, probes=probes, setup_objects=[]),
        input_manifest=manifest,
        manifest=manifest,
    )


def manifest_of(objects: Sequence[Object]) -> Manifest:
    """Return a manifest of objects that come from no file."""
    documents = [Document(obj, "", 0) for obj in objects]
    webhooks = []
    for document in documents:
        if document.obj["kind"] in CONFIGURATION_KINDS:
            webhooks += [Webhook(document, spec, 0) for spec in dig(document.obj, "webhooks", default=[])]
    return Manifest(documents, webhooks)
