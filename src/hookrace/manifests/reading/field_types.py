"""Fields of the wrong type, by the Kubernetes client's tables of every built-in kind.

The client's own validation is not used: it refuses `cpu: 1`, and does not look inside a CRD's `items`.
"""

from collections.abc import Iterator
from functools import cache
from typing import Any, NamedTuple

from hookrace.core.kube import Object, group_of, version_of
from hookrace.manifests.kinds import BUILT_IN
from hookrace.manifests.reading.parsed import FieldPath

_SCHEMA = "V1JSONSchemaProps"
_SCALARS: dict[str, tuple[str, tuple[type, ...]]] = {
    **dict.fromkeys(("str", "bytes", "datetime"), ("a string", (str,))),
    "int": ("a whole number", (int,)),
    "float": ("a number", (int, float)),
    "bool": ("true or false", (bool,)),
    "quantity": ("a quantity", (str, int, float)),
    "int-or-string": ("a whole number or a string", (str, int)),
}
# The tables call a quantity a string, and an int-or-string any value.
_QUANTITIES = (
    *("limits", "requests", "overhead", "podFixed", "hard", "capacity", "sizeLimit", "divisor", "maximumVolumeSize"),
    *("default", "defaultRequest", "min", "max", "maxLimitRequestRatio", "step", "validValues", "quantity"),
    *("tolerance", "averageValue", "perContainer", "perPod", "capacityMultiplier", "deviceMultiplier"),
)
_QUANTITY_VALUES = ("V2MetricTarget", "V1Counter", "V1DeviceCapacity")
_INT_OR_STRING = ("port", "targetPort", "maxSurge", "maxUnavailable", "minAvailable")


class WrongType(NamedTuple):
    path: FieldPath
    expected: str
    found: Any


def wrong_types(obj: Object) -> Iterator[WrongType]:
    """Of a custom kind, only the metadata is known. Unknown fields are left to the API server."""
    fields = {"metadata": "V1ObjectMeta"}
    group, kind = group_of(obj), obj["kind"]
    if (group, kind) in BUILT_IN:
        model = version_of(obj).title() + kind
        # A name that two groups share starts with the group's.
        fields = _fields(model) or _fields((group.partition(".")[0] or "core").title() + model)
    for name, value in obj.items():
        if name in fields and name != "status":
            yield from _check(value, fields[name], (name,))


def _check(value: Any, expected: str, path: FieldPath) -> Iterator[WrongType]:
    if value is None or expected == "object" or (expected == "schema-or-bool" and isinstance(value, bool)):
        return
    if expected in _SCALARS:
        words, types = _SCALARS[expected]
        if type(value) not in types:
            yield WrongType(path, words, value)
    elif expected.startswith("List["):
        if not isinstance(value, list):
            yield WrongType(path, "a list", value)
            return
        for index, item in enumerate(each for each in value if each is not None):
            yield from _check(item, expected.removeprefix("List[")[:-1], (*path, index))
    elif not isinstance(value, dict):
        yield WrongType(path, "a mapping", value)
    elif expected.startswith("Dict[str, "):
        for name, item in value.items():
            yield from _check(item, expected.removeprefix("Dict[str, ")[:-1], (*path, name))
    else:
        fields = _fields(_SCHEMA if expected == "schema-or-bool" else expected)
        for name, item in value.items():
            yield from _check(item, fields.get(name, "object"), (*path, name))


@cache
def _fields(model_name: str) -> dict[str, str]:
    """Each field's type by its name in JSON. Empty if the client has no such model."""
    from kubernetes.client import models  # slow to import, and a scenario's own files do not need it

    model = getattr(models, model_name, None)
    if model is None:
        return {}
    return {name: _exact(model_name, name, model.openapi_types[key]) for key, name in model.attribute_map.items()}


def _exact(model_name: str, field: str, declared: str) -> str:
    if model_name == _SCHEMA:
        # A CRD may not give `items` as a list, though JSON Schema does allow it.
        return {"items": _SCHEMA, "additionalProperties": "schema-or-bool"}.get(field, declared)
    if declared == "object" and field in _INT_OR_STRING:
        return "int-or-string"
    if field in _QUANTITIES or (field == "value" and model_name in _QUANTITY_VALUES):
        return {"str": "quantity", "List[str]": "List[quantity]", "Dict[str, str]": "Dict[str, quantity]"}.get(
            declared, declared
        )
    return declared
