"""Computes an `Install` from its inputs. Nothing here reads a file, runs a program or pulls an image."""

from collections.abc import Mapping
from dataclasses import replace

from hookrace.core.kube import describe
from hookrace.install.inputs import InstallInputs
from hookrace.install.joining import join_releases
from hookrace.install.model import Install
from hookrace.install.plan import Overrides, Plan, plan_for
from hookrace.install.probes import build_probes
from hookrace.install.runtime_webhooks import with_registered_objects
from hookrace.install.workload import plan_workload
from hookrace.installers.batches import too_large_to_apply
from hookrace.manifests.manifest import Manifest
from hookrace.manifests.strategic_merge import patched


def assemble_install(inputs: InstallInputs, earlier: Mapping[str, Install]) -> Install:
    """Combine the releases into one manifest, and plan the stand-ins, the test requests and the test app.

    `earlier` becomes `Install.earlier`: the installs that an upgrade starts from.
    """
    shipped = shipped_manifest(inputs)
    manifest = shipped
    if inputs.registered is not None:
        manifest = with_registered_objects(shipped, inputs.registered, inputs.images.node_names)
    workload_documents = inputs.workload_files.documents
    probes = build_probes(manifest, inputs.probe_files.documents, [document.obj for document in workload_documents])
    plan = plan_for(manifest, inputs.images.node_names, Overrides())
    cluster_objects = [*plan.prerequisite_objects, *probes.setup, *(document.obj for document in manifest.documents)]
    return Install(
        documents=manifest.documents,
        webhooks=manifest.every_webhook,
        plan=plan,
        probes=probes,
        workload=plan_workload(manifest, cluster_objects, probes, workload_documents),
        samples=manifest.samples,
        shipped=shipped,
        manifest=manifest,
        notes=_notes(inputs, manifest, plan),
        inputs=inputs,
        earlier=earlier,
    )


def shipped_manifest(inputs: InstallInputs) -> Manifest:
    """Return the objects of all releases, with `inputs.patches` applied and the --probe objects added as samples."""
    manifest = join_releases(inputs.releases)
    if inputs.patches:
        manifest = patched(manifest, inputs.patches)
    probe_objects = [document.obj for document in inputs.probe_files.documents]
    return replace(manifest, samples=[*probe_objects, *manifest.samples])


def _notes(inputs: InstallInputs, manifest: Manifest, plan: Plan) -> list[str]:
    notes = [
        *manifest.notes,
        *inputs.workload_files.notes,
        *inputs.probe_files.notes,
        *inputs.images.notes,
        *inputs.notes,
        *plan.notes,
    ]
    if too_large := too_large_to_apply(manifest.documents):
        notes.append(
            f"{describe(too_large.obj)} is too large for a client-side `kubectl apply`, so kubectl runs with "
            "--server-side."
        )
    return list(dict.fromkeys(notes))
