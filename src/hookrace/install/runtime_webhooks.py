"""Webhook configurations that a real server creates or rewrites while it runs."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

from hookrace.core.errors import InputError
from hookrace.core.kube import CONFIGURATION_KINDS, Object, ObjectRef, describe, dig
from hookrace.install.model import Install
from hookrace.install.plan import Wiring, images_in
from hookrace.manifests.deploy_tool import SELF_REGISTRATION_TOOL
from hookrace.manifests.manifest import Document, Manifest, Origin, Webhook, copy_of, service_of
from hookrace.manifests.rbac import binds_cluster_admin, roles_that_write_configurations
from hookrace.manifests.reading.cleaning import strip_server_fields

# The fields, besides `rules`, that decide which requests a webhook affects, and the API server's default for each.
_MATCHING_DEFAULTS = {"failurePolicy": "Fail", "namespaceSelector": {}, "objectSelector": {}, "matchConditions": []}


def may_register_webhooks(install: Install) -> bool:
    """Return True if the install's real servers may register webhooks, and hookrace has not yet run them to check."""
    return bool(list(_releases_that_may_register(install)))


def is_likely_to_register_webhooks(install: Install) -> bool:
    """Like `may_register_webhooks`, but only if the input also lacks the webhooks, or leaves some to be filled in.

    Many servers may write webhook configurations only in order to inject their caBundle.
    """
    for manifest in _releases_that_may_register(install):
        configurations = [document.obj for document in manifest.of_kind(*CONFIGURATION_KINDS)]
        has_blanks = not all(configuration.get("webhooks") for configuration in configurations) or not all(
            webhook.spec.get("rules") for webhook in manifest.webhooks
        )
        lacks_webhooks = not configurations and (_may_write_configurations(manifest) or not install.webhooks)
        if has_blanks or lacks_webhooks:
            return True
    return False


def _may_write_configurations(manifest: Manifest) -> bool:
    return bool(roles_that_write_configurations(manifest)) or binds_cluster_admin(manifest)


def _releases_that_may_register(install: Install) -> Iterator[Manifest]:
    inputs = install.inputs
    if inputs.registered_objects is not None:
        return
    for spec, manifest in inputs.releases:
        runs_a_real_image = inputs.images.node_names.keys() & images_in(manifest).keys()
        if spec.registered_dump_path or not runs_a_real_image:
            continue
        has_nothing_else_to_test = not manifest.webhooks and not manifest.crds
        if has_nothing_else_to_test or _may_write_configurations(manifest):
            yield manifest


def changes_what_it_intercepts(live: Object, as_written: Object | None, ignored_field: str = "") -> bool:
    """Return True if the live webhook configuration intercepts different requests than the `as_written` one does.

    A change to the caBundle alone does not count.
    """
    has_rules = any(webhook.get("rules") for webhook in live.get("webhooks", []))
    return has_rules and _matching_fields(live, ignored_field) != _matching_fields(as_written, ignored_field)


def _matching_fields(configuration: Object | None, ignored_field: str) -> dict[str, Object]:
    """Map each webhook's name to the fields that decide which requests it affects, with defaults filled in."""
    by_name = {}
    for webhook in _without_empty_fields(dig(configuration, "webhooks", default=[])):
        fields = {field: webhook.get(field, default) for field, default in _MATCHING_DEFAULTS.items()}
        fields["rules"] = [{"scope": "*"} | rule for rule in webhook.get("rules", [])]
        fields.pop(ignored_field, None)
        by_name[webhook["name"]] = fields
    return by_name


def _without_empty_fields(value: Any) -> Any:
    """Drop what the API server does not store, such as `matchLabels: {}`."""
    if isinstance(value, list):
        return [_without_empty_fields(item) for item in value]
    if isinstance(value, dict):
        return {key: _without_empty_fields(field) for key, field in value.items() if field not in (None, [], {})}
    return value


def with_registered_objects(
    input_manifest: Manifest, registered: Sequence[Object], real_images: Mapping[str, str]
) -> Manifest:
    """Return the manifest with the `registered` webhook configurations, Services and workloads added."""
    documents = {document.ref: document for document in input_manifest.documents}
    # Add the Services and workloads first, because they lead to the server behind each webhook configuration.
    for live in sorted(registered, key=lambda obj: obj["kind"] in CONFIGURATION_KINDS):
        obj = _without_cluster_state(live)
        if document_in_input := documents.get(ObjectRef.of(obj)):
            origin = replace(
                document_in_input.origin,
                was_seen_on_cluster=True,
                object_before_server_rewrote_it=document_in_input.obj,
            )
            documents[document_in_input.ref] = replace(document_in_input, obj=obj, origin=origin)
            continue
        known = Manifest(list(documents.values()), [])
        servers = [_real_server_of(spec, obj, known, real_images) for spec in obj.get("webhooks", [])]
        # The object is in no file, so reports use the file and line of the server that created it.
        location = servers[0] if servers else input_manifest.documents[-1]
        origin = Origin(
            deploy_tool=SELF_REGISTRATION_TOOL,
            owner_reference=next(iter(live["metadata"].get("ownerReferences", [])), None),
            was_seen_on_cluster=True,
            release=location.origin.release,
        )
        last_stage = input_manifest.of_same_release_as(location).documents[-1].stage
        documents[ObjectRef.of(obj)] = Document(obj, location.file, location.line, last_stage, origin)

    webhooks = [
        webhook
        for webhook in input_manifest.webhooks
        if not documents[webhook.configuration.ref].origin.was_seen_on_cluster
    ]
    notes = list(input_manifest.notes)
    for document in documents.values():
        if document.origin.was_seen_on_cluster and "webhooks" in document.obj:
            webhooks += [Webhook(document, spec, document.line) for spec in document.obj["webhooks"]]
            notes.append(f"{describe(document.obj)} is tested in the form that its server registered at run time.")
    return replace(input_manifest, documents=list(documents.values()), webhooks=webhooks, notes=notes)


def _without_cluster_state(live: Object) -> Object:
    """Return a copy without the caBundle and the server-set fields, which are valid only on the source cluster."""
    obj = copy_of(live)
    strip_server_fields(obj)
    for webhook in obj.get("webhooks", []):
        webhook["clientConfig"].pop("caBundle", None)
    return obj


def _real_server_of(webhook: Object, configuration: Object, manifest: Manifest, real: Mapping[str, str]) -> Document:
    """Return the workload that serves a registered webhook. Raises InputError unless it runs its real image."""
    wiring, service = Wiring(manifest), service_of(webhook["clientConfig"])
    endpoints = wiring.endpoints(service)
    if endpoints and all(endpoint.container.get("image") in real for endpoint in endpoints):
        return endpoints[0].workload
    absent = [endpoint.container.get("image") for endpoint in endpoints if endpoint.container.get("image") not in real]
    reason = f"its image was not given. Add --image {absent[0]}" if absent else wiring.why_no_endpoints(service)
    raise InputError(
        f"the install registers the webhook {webhook['name']} in {describe(configuration)} at run time, but the real "
        f"server of that webhook cannot be tested: {reason}. Or test with a stand-in in place of the "
        "server: remove the images, and pass --registered FILE."
    )
