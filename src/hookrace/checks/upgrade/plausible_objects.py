"""Decides whether a user could plausibly have written an object that a tightened CRD schema rejects.

hookrace generates the rejected objects itself, just outside the new limits. If the new schema only rules out values
that never made sense, such as a negative number of replicas, the upgrade affects no user.
"""

import json
import re
from collections.abc import Sequence
from typing import Any

from hookrace.checks.framework.evidence import Evidence
from hookrace.core.events import SchemaRejectsEarlierObject
from hookrace.core.kube import Object, dig, version_of
from hookrace.manifests.manifest import Manifest

_LARGEST_USUAL_NUMBER = 100
_LONGEST_USUAL_STRING = 63  # The length of a DNS label.
_LARGEST_USUAL_ITEM_COUNT = 16
_PATH_SEGMENT = re.compile(r"[^.\[\]]+")  # A field's name, a map's key, or the * of an array item.
_ABSENT = object()


def is_plausible(evidence: Evidence, rejection: SchemaRejectsEarlierObject) -> bool:
    """Return False only if the rejected value is one that a user is unlikely to write."""
    obj, path = json.loads(rejection.obj), _PATH_SEGMENT.findall(rejection.field)
    old, new = (
        _schema_at(manifest, rejection, obj, path) for manifest in (evidence.earlier_manifest, evidence.manifest)
    )
    value = _value_at(obj, path)
    # A field that became immutable or required, was removed, or changed its type affects every user of the field.
    was_update_rejected = rejection.update  # and not a creation
    if was_update_rejected or value is _ABSENT or not old or not new or old.get("type") != new.get("type"):
        return True
    return "enum" in old or _is_usual_value(value, old, new)


def _is_usual_value(value: Any, old: Object, new: Object) -> bool:
    if isinstance(value, str):
        # hookrace made this string up, so a new pattern may reject it and still accept every string that users write.
        # The rejection counts only if it is about the length, or if the string was made to fit the earlier pattern.
        is_too_long = len(value) > new.get("maxLength", len(value))
        return 0 < len(value) <= _LONGEST_USUAL_STRING and (is_too_long or "pattern" in old)
    if isinstance(value, int | float):
        return 0 <= value <= max(_LARGEST_USUAL_NUMBER, old.get("maximum", 0))
    if isinstance(value, list):
        has_duplicates = any(value.count(item) > 1 for item in value)
        is_a_set = new.get("x-kubernetes-list-type") in ("set", "map")
        return 0 < len(value) <= _LARGEST_USUAL_ITEM_COUNT and not (has_duplicates and is_a_set)
    if isinstance(value, dict):
        return "properties" in old or 0 < len(value) <= _LARGEST_USUAL_ITEM_COUNT
    return value is not None


def _schema_at(manifest: Manifest, rejection: SchemaRejectsEarlierObject, obj: Object, path: Sequence[str]) -> Object:
    """Return the schema of the field in the manifest's version of the CRD, or {} if there is no such field."""
    crds = [crd.obj for crd in manifest.of_kind("CustomResourceDefinition") if crd.ref.name == rejection.ref.name]
    versions = [version for crd in crds for version in crd["spec"]["versions"] if version["name"] == version_of(obj)]
    schema: Object = dig(versions[0], "schema", "openAPIV3Schema", default={}) if versions else {}
    for segment in path:
        child = dig(schema, "properties", segment) or schema.get("items" if segment == "*" else "additionalProperties")
        schema = child if isinstance(child, dict) else {}
    return schema


def _value_at(value: Any, path: Sequence[str]) -> Any:
    for segment in path:
        if segment == "*" and isinstance(value, list) and value:
            value = value[0]
        elif isinstance(value, dict) and segment in value:
            value = value[segment]
        else:
            return _ABSENT
    return value
