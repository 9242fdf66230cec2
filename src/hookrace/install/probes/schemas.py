"""A value that passes a CRD's schema."""

import math
from copy import deepcopy
from typing import Any

from hookrace.core.kube import Object, dig
from hookrace.install.probes.expressions import ABSENT, PRESENT, Edit, Path, holds, improve, score, suggested_edits
from hookrace.install.probes.strings import string_for

_MOST_ITEMS = 50


def example(schema: Object, optional: int = 0, choice: int = 0) -> Any:
    """Optional fields are filled in `optional` levels deep. `choice` picks among enums and alternatives."""
    schema = _flattened(schema, choice)
    if "default" in schema and schema["default"] not in (None, {}, []):
        return deepcopy(schema["default"])
    if values := [each for each in schema.get("enum", []) if each is not None]:
        return deepcopy(values[choice % len(values)])
    kind = schema.get("type")
    if kind in ("integer", "number") or (schema.get("x-kubernetes-int-or-string") and not kind):
        return _number(schema, choice)
    if kind == "string":
        return _string(schema)
    if kind == "boolean":
        return False
    if kind == "array":
        return _array(schema, optional, choice)
    return _object(schema, optional, choice)


def _flattened(schema: Object, choice: int) -> Object:
    """With all of allOf, and one branch each of oneOf and anyOf, merged in."""
    branches = list(schema.get("allOf", []))
    merged = {key: value for key, value in schema.items() if key not in ("allOf", "oneOf", "anyOf")}
    for key in ("oneOf", "anyOf"):
        if options := schema.get(key):
            branches.append(chosen := options[choice % len(options)])
            if key == "oneOf":
                rivals = {name for each in options for name in each.get("required", [])}
                merged["x-rivals"] = rivals - set(chosen.get("required", []))
    for branch in branches:
        merged = _merged(merged, _flattened(branch, choice))
    return merged


def _merged(first: Object, second: Object) -> Object:
    merged = first | second
    merged["required"] = [*first.get("required", []), *second.get("required", [])]
    ours, theirs = first.get("properties", {}), second.get("properties", {})
    merged["properties"] = {name: _merged(ours.get(name, {}), theirs.get(name, {})) for name in ours | theirs}
    return merged


def _number(schema: Object, nth: int) -> int | float:
    low, high = schema.get("minimum", -math.inf), schema.get("maximum", math.inf)
    step = schema.get("multipleOf") or 1
    near = math.floor(min(max(1 + nth, low), high) / step)
    for number in (near * step, (near + 1) * step, (near - 1) * step):
        above = number > low if schema.get("exclusiveMinimum") else number >= low
        below = number < high if schema.get("exclusiveMaximum") else number <= high
        if above and below:
            return int(number) if number == int(number) else float(number)
    return float((low + high) / 2)


def _string(schema: Object) -> str:
    usual = string_for(schema)
    rules = _rules(schema)
    edits = [each for rule in rules for each in suggested_edits(rule.replace("self", "self.it"), "self")]

    def judge(box: Object) -> int:
        return score([holds(rule, {"self": box["it"]}) for rule in rules])

    return str(improve({"it": usual}, [each for each in edits if isinstance(each[1], str)], judge)["it"])


def _array(schema: Object, optional: int, choice: int) -> list[Any]:
    items = schema.get("items", {})
    length = min(max(schema.get("minItems", 1), 1), schema.get("maxItems", _MOST_ITEMS), _MOST_ITEMS)
    keys = schema.get("x-kubernetes-list-map-keys", [])
    items = items | {"required": [*items.get("required", []), *keys]} if keys else items
    values = [example(items, optional, choice + nth) for nth in range(length)]
    for nth, value in enumerate(values):  # sets and maps need their entries to differ
        if value == "probe" and nth:
            values[nth] = f"probe{nth}"
        for key in keys:
            if dig(value, key) == "probe" and nth:
                value[key] = f"probe{nth}"
    return values


def _object(schema: Object, optional: int, choice: int) -> Object:
    properties = schema.get("properties", {})
    others = schema["additionalProperties"] if isinstance(schema.get("additionalProperties"), dict) else {}
    names = list(dict.fromkeys(schema.get("required", [])))
    unwanted = {*names, *schema.get("x-rivals", ()), *dig(schema, "not", "required", default=[])}
    spare = [name for name in properties if name not in unwanted]
    least = min(schema.get("minProperties", 0), _MOST_ITEMS)
    names += spare if optional > 0 else spare[: max(least - len(names), 0)]
    names += [f"probe{nth}" for nth in range(least - len(names))]
    names = names[: schema.get("maxProperties")]
    value = {name: example(properties.get(name, others), optional - 1, choice) for name in names}
    if schema.get("x-kubernetes-embedded-resource"):
        value |= {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "probe"}}
    return obey_rules(schema, value)


def obey_rules(schema: Object, value: Object) -> Object:
    """Edit an object until its schema's own CEL rules hold, as far as simple edits go."""
    rules = _rules(schema)
    edits: list[Edit] = []
    for path, new in (each for rule in rules for each in suggested_edits(rule, "self")):
        part = _schema_at(schema, path)
        if path == ("metadata", "name") and isinstance(new, str):
            edits.append((path, new))
        elif part is None or path[0] == "metadata":
            continue
        elif new is not ABSENT:
            edits.append((path, example(part) if new is PRESENT else new))
        elif path[-1] not in (_schema_at(schema, path[:-1]) or {}).get("required", []):
            edits.append((path, new))

    def judge(candidate: Object) -> int:
        defaulted = {"self": with_defaults(schema, candidate)}
        return score([holds(rule, defaulted) for rule in rules])

    return improve(value, edits, judge) if edits else value


def _rules(schema: Object) -> list[str]:
    rules = [each.get("rule", "") for each in schema.get("x-kubernetes-validations", [])]
    return [rule for rule in rules if "oldSelf" not in rule]  # those apply only to a change


def _schema_at(schema: Object, path: Path) -> Object | None:
    for step in path:
        inner = dig(schema, "properties", step, default=schema.get("additionalProperties"))
        if not isinstance(inner, dict):
            return None
        schema = inner
    return schema


def with_defaults(schema: Object, value: Any) -> Any:
    if not isinstance(value, dict):
        return value
    properties = schema.get("properties", {})
    defaults = {name: each["default"] for name, each in properties.items() if "default" in each}
    return {name: with_defaults(properties.get(name, {}), each) for name, each in (defaults | value).items()}
