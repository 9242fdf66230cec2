"""Builds objects of a custom kind. A "body" is an object without its apiVersion, kind, metadata and status."""

from contextlib import suppress
from copy import deepcopy

from hookrace.core.kube import Object, dig
from hookrace.install.probes.schema_examples import edited_to_obey_rules, example
from hookrace.manifests.kinds import Kind
from hookrace.manifests.manifest import Manifest

_NOT_IN_A_BODY = ("apiVersion", "kind", "metadata", "status")
_MAX_USER_BODIES = 2
_MAX_NAME_LENGTH = 253
# The (optional_depth, choice) arguments of `example` for each generated body, from the smallest body to the largest.
_EXAMPLE_ARGUMENTS = ((0, 0), (0, 1), (2, 0), (4, 0))
# cert-manager's webhook requires fields that its CRD schemas do not, so use specs that are known to be valid.
_CERT_MANAGER_SPECS = {
    "Issuer": {"selfSigned": {}},
    "ClusterIssuer": {"selfSigned": {}},
    "Certificate": {"secretName": "hookrace-probe", "dnsNames": ["probe.invalid"], "issuerRef": {"name": "probe"}},
}


def crd_version(manifest: Manifest, kind: Kind, version: str) -> Object | None:
    """Return the entry of the CRD's `spec.versions`, if the manifest has that CRD and that version."""
    versions = dig(manifest.crds.get((kind.group, kind.kind)), "spec", "versions", default=[])
    return next((entry for entry in versions if entry["name"] == version), None)


def custom_bodies(manifest: Manifest, kind: Kind, version: str, name: str) -> list[Object]:
    """Return candidate bodies, the most likely to be valid first.

    A generated body includes metadata.name, because some schemas constrain the name.
    """
    schema = dig(crd_version(manifest, kind, version), "schema", "openAPIV3Schema", default={})
    bodies = users_bodies(manifest, kind, version)
    if kind.group == "cert-manager.io" and kind.kind in _CERT_MANAGER_SPECS:
        bodies.append({"spec": deepcopy(_CERT_MANAGER_SPECS[kind.kind])})
    for optional_depth, choice in _EXAMPLE_ARGUMENTS:
        # The API server rejects a malformed schema when the CRD is applied, so it needs no report here.
        with suppress(TypeError, AttributeError, ValueError, OverflowError):
            bodies.append(_generated_body(schema, name, optional_depth, choice))
    return [*bodies, {}]


def users_bodies(manifest: Manifest, kind: Kind, version: str) -> list[Object]:
    """Return the first few bodies from --probe, an OLM bundle's examples and the install's own objects.

    The user wrote these objects, so a real webhook is likely to accept them.
    """
    objects = [*manifest.samples, *(document.obj for document in manifest.of_kind(kind.kind))]
    of_this_kind = [
        obj for obj in objects if (obj["apiVersion"], obj["kind"]) == (kind.api_version(version), kind.kind)
    ]
    return [deepcopy(_only_body_fields(obj)) for obj in of_this_kind[:_MAX_USER_BODIES]]


def _generated_body(schema: Object, name: str, optional_depth: int, choice: int) -> Object:
    properties = _only_body_fields(schema.get("properties", {}))
    required = [field for field in schema.get("required", []) if field not in _NOT_IN_A_BODY]
    # Real webhook servers and top-level CEL rules expect a spec, even if the schema makes it optional.
    if "spec" in properties:
        required.append("spec")
    body_schema = schema | {"properties": properties, "required": required, "x-kubernetes-validations": []}
    body = example(body_schema, optional_depth, choice)
    name_schema = dig(schema, "properties", "metadata", "properties", "name", default={})
    if name_schema.keys() & {"enum", "pattern", "minLength"} or name_schema.get("maxLength", _MAX_NAME_LENGTH) < len(
        name
    ):
        name = example(name_schema | {"type": "string"})
    return edited_to_obey_rules(schema, body | {"metadata": {"name": name}})


def _only_body_fields(fields: Object) -> Object:
    return {field: value for field, value in fields.items() if field not in _NOT_IN_A_BODY}
