"""Drops the unknown fields of built-in kinds, as Flux does when it passes an object through its Go type.

The cluster's OpenAPI schemas are generated from the same Go types, so they take the place of those types here.
"""

from typing import Any

from hookrace.cluster.api import Api
from hookrace.core.kube import Object, dig, group_of, version_of
from hookrace.manifests.kinds import BUILT_IN

# Flux skips the first two kinds, and has no Go type for the others.
_KINDS_SENT_AS_WRITTEN = ("Role", "ClusterRole", "CustomResourceDefinition", "APIService")
# Each URL contains a hash of its content, so all clusters can share this cache.
_schemas_by_url: dict[str, Object] = {}


class UnknownFieldFilter:
    """Removes unknown fields according to the schemas of one cluster."""

    def __init__(self, api: Api) -> None:
        self._api = api
        self._paths: Object | None = None

    def without_unknown_fields(self, obj: Object) -> Object:
        group, kind = group_of(obj), obj["kind"]
        if (group, kind) not in BUILT_IN or kind in _KINDS_SENT_AS_WRITTEN:
            return obj
        schemas = self._schemas_of(f"{'apis' if group else 'api'}/{obj['apiVersion']}")
        identity = {"group": group, "version": version_of(obj), "kind": kind}
        for schema in schemas.values():
            if identity in schema.get("x-kubernetes-group-version-kind", []):
                known: Object = _known_part(obj, schema, schemas)
                return known
        return obj

    def _schemas_of(self, group_version_path: str) -> Object:
        """Return the schemas by name. There are none if the cluster does not serve that version of the API group."""
        if self._paths is None:
            self._paths = self._api.request("GET", "/openapi/v3").obj["paths"]
        url = dig(self._paths, group_version_path, "serverRelativeURL")
        if not url:
            return {}
        if url not in _schemas_by_url:
            _schemas_by_url[url] = self._api.request("GET", url.partition("?")[0]).obj["components"]["schemas"]
        return _schemas_by_url[url]


def _known_part(value: Any, schema: Object, schemas: Object) -> Any:
    """Return the value without the fields that the schema lacks. A value of the wrong type is kept, and fails later."""
    if "allOf" in schema:  # OpenAPI wraps a reference in this way if the field has a description.
        return _known_part(value, schema["allOf"][0], schemas)
    if "$ref" in schema:
        return _known_part(value, schemas[schema["$ref"].rpartition("/")[2]], schemas)
    if isinstance(value, list) and "items" in schema:
        return [_known_part(item, schema["items"], schemas) for item in value]
    if isinstance(value, dict) and (fields := schema.get("properties")):
        return {name: _known_part(child, fields[name], schemas) for name, child in value.items() if name in fields}
    if isinstance(value, dict) and isinstance(schema.get("additionalProperties"), dict):
        return {key: _known_part(child, schema["additionalProperties"], schemas) for key, child in value.items()}
    return value
