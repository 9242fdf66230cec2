"""Webhook configurations that a real server creates or rewrites while it runs."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from hookrace.core.errors import InputError
from hookrace.core.kube import CONFIGURATION_KINDS, Object, ObjectRef, describe, dig
from hookrace.install.model import Install
from hookrace.install.plan import Wiring, images_in
from hookrace.manifests.deploy_tool import REGISTERED_BY_SERVER
from hookrace.manifests.manifest import Document, Manifest, Origin, Webhook, copy_of, service_of
from hookrace.manifests.rbac import binds_cluster_admin, registrars
from hookrace.manifests.reading.cleaning import strip_server_fields

# The fields, besides `rules`, that decide which requests a webhook affects, and the API server's default for each.
_MATCHING_DEFAULTS = {"failurePolicy": "Fail", "namespaceSelector": {}, "objectSelector": {}, "matchConditions": []}


def may_register_webhooks(install: Install) -> bool:
    """Return True if the install's real servers may register webhooks, and have not been run yet to find out."""
    inputs = install.inputs
    if inputs.registered is not None:
        return False
    for spec, manifest in inputs.releases:
        runs_a_real_image = inputs.images.node_names.keys() & images_in(manifest).keys()
        if spec.registered or not runs_a_real_image:
            continue
        has_nothing_else_to_test = not manifest.webhooks and not manifest.crds
        if has_nothing_else_to_test or registrars(manifest) or binds_cluster_admin(manifest):
            return True
    return False


def changes_what_it_intercepts(live: Object, shipped: Object | None) -> bool:
    """Return True if a live configuration intercepts other requests than the input's. A caBundle does not count."""
    has_rules = any(webhook.get("rules") for webhook in live.get("webhooks", []))
    return has_rules and _matching_fields(live) != _matching_fields(shipped)


def _matching_fields(configuration: Object | None) -> dict[str, Object]:
    """Return the fields that decide which requests each webhook affects, by its name, with the defaults filled in."""
    by_name = {}
    for webhook in dig(configuration, "webhooks", default=[]):
        fields = {field: webhook.get(field, default) for field, default in _MATCHING_DEFAULTS.items()}
        fields["rules"] = [{"scope": "*"} | rule for rule in webhook.get("rules", [])]
        by_name[webhook["name"]] = fields
    return by_name


def with_registered_objects(
    shipped: Manifest, registered: Sequence[Object], real_images: Mapping[str, str]
) -> Manifest:
    """Return the manifest with the `registered` configurations, and those of their Services that the input lacks."""
    documents = {document.ref: document for document in shipped.documents}
    # The Services go first, because a configuration is traced to its server through them.
    for live in sorted(registered, key=lambda obj: obj["kind"] in CONFIGURATION_KINDS):
        obj = _without_cluster_state(live)
        if in_input := documents.get(ObjectRef.of(obj)):
            origin = replace(in_input.origin, live=True, shipped=in_input.obj)
            documents[in_input.ref] = replace(in_input, obj=obj, origin=origin)
            continue
        known = Manifest(list(documents.values()), [])
        servers = [_real_server_of(spec, obj, known, real_images) for spec in obj.get("webhooks", [])]
        # The object is in no file, so reports point at the server that made it.
        location = servers[0] if servers else shipped.documents[-1]
        origin = Origin(
            deploy_tool=REGISTERED_BY_SERVER,
            owner=next(iter(live["metadata"].get("ownerReferences", [])), None),
            live=True,
            release=location.origin.release,
        )
        last_stage = shipped.around(location).documents[-1].stage
        documents[ObjectRef.of(obj)] = Document(obj, location.file, location.line, last_stage, origin)

    webhooks = [webhook for webhook in shipped.webhooks if not documents[webhook.configuration.ref].origin.live]
    notes = list(shipped.notes)
    for document in documents.values():
        if document.origin.live and "webhooks" in document.obj:
            webhooks += [Webhook(document, spec, document.line) for spec in document.obj["webhooks"]]
            notes.append(f"{describe(document.obj)} is tested as its server registers it.")
    return replace(shipped, documents=list(documents.values()), webhooks=webhooks, notes=notes)


def _without_cluster_state(live: Object) -> Object:
    """Return a copy without what is valid only on the cluster that the object was read from."""
    obj = copy_of(live)
    strip_server_fields(obj)
    for webhook in obj.get("webhooks", []):
        webhook["clientConfig"].pop("caBundle", None)
    return obj


def _real_server_of(webhook: Object, configuration: Object, manifest: Manifest, real: Mapping[str, str]) -> Document:
    """Return the workload that serves a registered webhook. Raises InputError unless its image really runs."""
    wiring, service = Wiring(manifest), service_of(webhook["clientConfig"])
    endpoints = wiring.endpoints(service)
    if endpoints and all(endpoint.container.get("image") in real for endpoint in endpoints):
        return endpoints[0].workload
    reason = "its server's image was not given" if endpoints else wiring.why_no_endpoints(service)
    raise InputError(
        f"the install registers {webhook['name']} in {describe(configuration)}, which cannot be tested as it runs: "
        f"{reason}. Use --pull, or test it with a stand-in: leave out the images, and give --registered FILE."
    )
