"""Objects of a custom kind, the likeliest to be valid first."""

from contextlib import suppress
from copy import deepcopy

from hookrace.core.kube import Object, dig
from hookrace.install.probes.schemas import example, obey_rules
from hookrace.manifests.kinds import Kind
from hookrace.manifests.manifest import Manifest

_ENVELOPE = ("apiVersion", "kind", "metadata", "status")
_CERT_MANAGER = {
    "Issuer": {"selfSigned": {}},
    "ClusterIssuer": {"selfSigned": {}},
    "Certificate": {"secretName": "hookrace-probe", "dnsNames": ["probe.invalid"], "issuerRef": {"name": "probe"}},
}


def version_entry(manifest: Manifest, kind: Kind, version: str) -> Object | None:
    versions = dig(manifest.crds.get((kind.group, kind.kind)), "spec", "versions", default=[])
    return next((each for each in versions if each["name"] == version), None)


def custom_bodies(manifest: Manifest, kind: Kind, version: str, name: str) -> list[Object]:
    """The user's own come first. A body has `metadata` only for its name, which some schemas dictate."""
    schema = dig(version_entry(manifest, kind, version), "schema", "openAPIV3Schema", default={})
    made = []
    for optional, choice in ((0, 0), (0, 1), (1, 0), (3, 0)):
        # A malformed schema is the API server's to refuse, when the CRD is applied.
        with suppress(TypeError, AttributeError, ValueError, OverflowError):
            made.append(_generated(schema, name, optional, choice))
    if kind.group == "cert-manager.io" and kind.kind in _CERT_MANAGER:
        made.insert(0, {"spec": deepcopy(_CERT_MANAGER[kind.kind])})
    return [*own_bodies(manifest, kind, version)[:2], *made, {}]


def own_bodies(manifest: Manifest, kind: Kind, version: str) -> list[Object]:
    """Of --probe, of a bundle's examples, and of the install's own objects. A real validator takes these."""
    return [
        {key: deepcopy(value) for key, value in each.items() if key not in _ENVELOPE}
        for each in (*manifest.samples, *(one.obj for one in manifest.of_kind(kind.kind)))
        if (each["apiVersion"], each["kind"]) == (kind.api_version(version), kind.kind)
    ]


def _generated(schema: Object, name: str, optional: int, choice: int) -> Object:
    properties = {key: value for key, value in schema.get("properties", {}).items() if key not in _ENVELOPE}
    # Real servers, and rules at the root, expect a spec even where it is optional.
    required = [key for key in schema.get("required", []) if key not in _ENVELOPE]
    if "spec" in properties:
        required.append("spec")
    root = schema | {"properties": properties, "required": required, "x-kubernetes-validations": []}
    body = example(root, optional + 1 if optional else 0, choice)
    naming = dig(schema, "properties", "metadata", "properties", "name", default={})
    if naming.keys() & {"enum", "pattern", "minLength"} or naming.get("maxLength", 253) < len(name):
        name = example(naming | {"type": "string"})
    return obey_rules(schema, body | {"metadata": {"name": name}})
