"""An install together with the configurations that its real servers were seen to register."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from hookrace.core.errors import InputError
from hookrace.core.kube import CONFIGURATION_KINDS, Object, ObjectRef, describe, dig
from hookrace.manifests.deploy_tool import REGISTERED_BY_SERVER
from hookrace.manifests.manifest import Document, Manifest, Origin, ToolName, Webhook, copy_of
from hookrace.manifests.rbac import binds_cluster_admin, registrars
from hookrace.manifests.reading.cleaning import strip_server_fields
from hookrace.manifests.routing import Elsewhere, endpoints_of

_DEFAULTS = {"failurePolicy": "Fail", "namespaceSelector": {}, "objectSelector": {}, "matchConditions": []}


def may_register(manifest: Manifest) -> bool:
    has_nothing_else_to_test = not manifest.webhooks and not manifest.crds
    return has_nothing_else_to_test or bool(registrars(manifest)) or binds_cluster_admin(manifest)


def is_the_servers_work(live: Object, shipped: Object | None) -> bool:
    """Whether it takes other requests than the input says. A filled caBundle is not that."""

    def meaning(configuration: Object | None) -> dict[str, object]:
        return {
            each["name"]: (
                [{"scope": "*"} | rule for rule in each.get("rules", [])],
                [each.get(field, default) for field, default in _DEFAULTS.items()],
            )
            for each in dig(configuration, "webhooks", default=[])
        }

    return any(each.get("rules") for each in live.get("webhooks", [])) and meaning(live) != meaning(shipped)


def with_live(shipped: Manifest, live: Sequence[Object], real: Mapping[str, str]) -> Manifest:
    """`live` has configurations, and those of their Services that the input lacks."""
    by_ref = {each.ref: each for each in shipped.documents}
    last = shipped.documents[-1]
    for each in sorted(live, key=lambda each: each["kind"] in CONFIGURATION_KINDS):
        obj, owner = copy_of(each), next(iter(each["metadata"].get("ownerReferences", [])), None)
        strip_server_fields(obj)
        for webhook in obj.get("webhooks", []):
            webhook["clientConfig"].pop("caBundle", None)  # it was that cluster's
        if own := by_ref.get(ObjectRef.of(obj)):
            by_ref[own.ref] = replace(own, obj=obj, origin=replace(own.origin, live=True, shipped=own.obj))
            continue
        so_far = Manifest(list(by_ref.values()), [])
        servers = [_server_of(so_far, obj, webhook, real) for webhook in obj.get("webhooks", [])]
        located = next(iter(servers), last)
        origin = Origin(
            ToolName.SERVER, owner=owner, live=True, release=located.origin.release, deploy_tool=REGISTERED_BY_SERVER
        )
        stage = shipped.around(located).documents[-1].stage
        by_ref[ObjectRef.of(obj)] = Document(obj, located.file, located.line, stage, origin)
    kept = [each for each in shipped.webhooks if not by_ref[each.configuration.ref].origin.live]
    registered = [each for each in by_ref.values() if each.origin.live and "webhooks" in each.obj]
    webhooks = [*kept, *(Webhook(each, spec, each.line) for each in registered for spec in each.obj["webhooks"])]
    notes = [f"{describe(each.obj)} is tested as its server registers it." for each in registered]
    return replace(shipped, documents=list(by_ref.values()), webhooks=webhooks, notes=[*shipped.notes, *notes])


def _server_of(manifest: Manifest, configuration: Object, spec: Object, real: Mapping[str, str]) -> Document:
    try:
        endpoints = endpoints_of(manifest, Webhook(Document(configuration, "", 0), spec, 0).service)
        if not all(each.container.get("image") in real for each in endpoints):
            raise Elsewhere("its server's image was not given")
    except Elsewhere as why:
        raise InputError(
            f"the install registers {spec['name']} in {describe(configuration)}, which cannot be tested as it runs: "
            f"{why}. Use --pull, or test it with a stand-in: leave out the images, and give --registered FILE."
        ) from None
    return endpoints[0].workload
