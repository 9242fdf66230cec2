"""Finds fields of the wrong type, by walking an object along the Kubernetes client's model of its kind.

The client's own validation is not used, because it refuses `cpu: 1` and does not look inside a CRD's `items`.
"""

from collections.abc import Iterator
from functools import cache
from typing import Any, NamedTuple

from hookrace.core.kube import Object, group_of, version_of
from hookrace.core.tree_diff import FieldPath
from hookrace.manifests.kinds import BUILT_IN

_ANY_VALUE = "object"  # the Kubernetes client's name for a field of any type
_JSON_SCHEMA = "V1JSONSchemaProps"
_SCHEMA_OR_BOOL = "schema-or-bool"
# For each scalar type: its name in error messages, and the Python types that it accepts.
_SCALARS: dict[str, tuple[str, tuple[type, ...]]] = {
    **dict.fromkeys(("str", "bytes", "datetime"), ("a string", (str,))),
    "int": ("a whole number", (int,)),
    "float": ("a number", (int, float)),
    "bool": ("true or false", (bool,)),
    "quantity": ("a quantity", (str, int, float)),
    "int-or-string": ("a whole number or a string", (str, int)),
}
# The client declares a quantity as a string, and an int-or-string as any value, so those fields are listed here.
_QUANTITY_FIELDS = (
    *("limits", "requests", "overhead", "podFixed", "hard", "capacity", "sizeLimit", "divisor", "maximumVolumeSize"),
    *("default", "defaultRequest", "min", "max", "maxLimitRequestRatio", "step", "validValues", "quantity"),
    *("tolerance", "averageValue", "perContainer", "perPod", "capacityMultiplier", "deviceMultiplier"),
)
_MODELS_WHOSE_VALUE_IS_A_QUANTITY = ("V2MetricTarget", "V1Counter", "V1DeviceCapacity")
_AS_QUANTITY = {"str": "quantity", "List[str]": "List[quantity]", "Dict[str, str]": "Dict[str, quantity]"}
_INT_OR_STRING_FIELDS = ("port", "targetPort", "maxSurge", "maxUnavailable", "minAvailable")


class WrongType(NamedTuple):
    """A field whose value has the wrong type."""

    path: FieldPath
    expected: str  # such as "a list"
    actual: Any


def wrong_types(obj: Object) -> Iterator[WrongType]:
    """Yield each field of the wrong type. For a custom kind, only metadata is checked. Unknown fields are ignored."""
    field_types = {"metadata": "V1ObjectMeta"}
    group, kind = group_of(obj), obj["kind"]
    if (group, kind) in BUILT_IN:
        model_name = version_of(obj).title() + kind
        # If two groups have a kind of the same name, the model's name starts with the group's.
        qualified_name = (group.partition(".")[0] or "core").title() + model_name
        field_types = _field_types_of(model_name) or _field_types_of(qualified_name)
    for name, value in obj.items():
        if name in field_types and name != "status":
            yield from _check(value, field_types[name], (name,))


def _check(value: Any, expected: str, path: FieldPath) -> Iterator[WrongType]:
    if value is None or expected == _ANY_VALUE or (expected == _SCHEMA_OR_BOOL and isinstance(value, bool)):
        return
    if expected in _SCALARS:
        description, python_types = _SCALARS[expected]
        if type(value) not in python_types:
            yield WrongType(path, description, value)
    elif expected.startswith("List["):
        if not isinstance(value, list):
            yield WrongType(path, "a list", value)
            return
        item_type = expected.removeprefix("List[").removesuffix("]")
        items = [item for item in value if item is not None]
        for index, item in enumerate(items):
            yield from _check(item, item_type, (*path, index))
    elif not isinstance(value, dict):
        yield WrongType(path, "a mapping", value)
    elif expected.startswith("Dict[str, "):
        value_type = expected.removeprefix("Dict[str, ").removesuffix("]")
        for key, child in value.items():
            yield from _check(child, value_type, (*path, key))
    else:
        field_types = _field_types_of(_JSON_SCHEMA if expected == _SCHEMA_OR_BOOL else expected)
        for name, child in value.items():
            yield from _check(child, field_types.get(name, _ANY_VALUE), (*path, name))


@cache
def _field_types_of(model_name: str) -> dict[str, str]:
    """Return the type of each field, by its name in JSON. The result is empty if the client has no such model."""
    # Imported here because the import is slow, and loading a scenario's own manifests does not need it.
    from kubernetes.client import models

    model = getattr(models, model_name, None)
    if model is None:
        return {}
    return {
        json_name: _corrected_type(model_name, json_name, model.openapi_types[attribute])
        for attribute, json_name in model.attribute_map.items()
    }


def _corrected_type(model_name: str, field: str, declared: str) -> str:
    """Return the type that the API server accepts, which may differ from the type that the client declares."""
    if model_name == _JSON_SCHEMA:
        # A CRD may not give `items` as a list, although JSON Schema allows that.
        return {"items": _JSON_SCHEMA, "additionalProperties": _SCHEMA_OR_BOOL}.get(field, declared)
    if declared == _ANY_VALUE and field in _INT_OR_STRING_FIELDS:
        return "int-or-string"
    if field in _QUANTITY_FIELDS or (field == "value" and model_name in _MODELS_WHOSE_VALUE_IS_A_QUANTITY):
        return _AS_QUANTITY.get(declared, declared)
    return declared
