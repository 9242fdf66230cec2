"""Computes an `Install` from its inputs. Nothing here reads a file, runs a program or pulls an image."""

from collections.abc import Mapping
from dataclasses import replace

from hookrace.core.kube import describe
from hookrace.install.app_plan import plan_test_app
from hookrace.install.inputs import InstallInputs
from hookrace.install.joining import join_releases
from hookrace.install.model import Install
from hookrace.install.plan import Overrides, Plan, plan_for
from hookrace.install.probes import build_probes
from hookrace.install.runtime_webhooks import with_registered_objects
from hookrace.installers.batches import too_large_to_apply
from hookrace.machine.pins import DEFAULT_KUBERNETES
from hookrace.manifests.manifest import Manifest
from hookrace.manifests.strategic_merge import patched_manifest


def assemble_install(inputs: InstallInputs, earlier: Mapping[str, Install]) -> Install:
    """Combine the releases into one manifest, and plan the stand-ins, the test requests and the test app.

    `earlier` becomes `Install.earlier_installs`: the installs that an upgrade starts from.
    """
    input_manifest = build_input_manifest(inputs)
    manifest = input_manifest
    if inputs.registered_objects is not None:
        manifest = with_registered_objects(input_manifest, inputs.registered_objects, inputs.images.node_names)
    workload_documents = inputs.test_app_files.documents
    kubernetes = next((release.spec.helm.kubernetes_version for release in inputs.releases), DEFAULT_KUBERNETES)
    probes = build_probes(
        manifest, inputs.probe_files.documents, [document.obj for document in workload_documents], kubernetes
    )
    plan = plan_for(manifest, inputs.images.node_names, Overrides())
    cluster_objects = [
        *plan.prerequisite_objects,
        *probes.setup_objects,
        *(document.obj for document in manifest.documents),
    ]
    return Install(
        documents=manifest.documents,
        webhooks=manifest.every_webhook,
        plan=plan,
        probe_plan=probes,
        test_app=plan_test_app(manifest, cluster_objects, probes, workload_documents),
        samples=manifest.samples,
        input_manifest=input_manifest,
        manifest=manifest,
        notes=_notes(inputs, manifest, plan),
        inputs=inputs,
        earlier_installs=earlier,
    )


def build_input_manifest(inputs: InstallInputs) -> Manifest:
    """Return the objects of all releases, with `inputs.patches` applied and the --probe objects added as samples."""
    manifest = join_releases(inputs.releases)
    if inputs.patches:
        manifest = patched_manifest(manifest, inputs.patches)
    probe_objects = [document.obj for document in inputs.probe_files.documents]
    defined_elsewhere = frozenset().union(*(release.defined_objects for release in inputs.left_out))
    if inputs.tree:
        defined_elsewhere |= inputs.tree.controller_namespaces
    return replace(manifest, samples=[*probe_objects, *manifest.samples], defined_elsewhere=defined_elsewhere)


def _notes(inputs: InstallInputs, manifest: Manifest, plan: Plan) -> list[str]:
    notes = [
        *manifest.notes,
        *inputs.test_app_files.notes,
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
