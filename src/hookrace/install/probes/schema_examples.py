"""Generates a value that is valid for a CRD's OpenAPI schema and, where simple edits suffice, for its CEL rules."""

import math
from copy import deepcopy
from typing import Any

from hookrace.core.kube import Object, dig
from hookrace.install.probes.example_strings import string_for
from hookrace.install.probes.expressions import (
    ABSENT,
    PRESENT,
    FieldEdit,
    PropertyPath,
    apply_helpful_edits,
    holds,
    score,
    suggested_edits,
)

_MAX_ITEMS = 50
# An internal schema keyword. It lists the properties that other oneOf branches require, which the value must omit.
_EXCLUDED_PROPERTIES = "x-hookrace-excluded"


def example(schema: Object, optional_depth: int = 0, choice: int = 0) -> Any:
    """Return a valid value. Optional fields are filled in `optional_depth` levels deep.

    `choice` picks among the values of an enum, the branches of oneOf and anyOf, and the numbers in a range.
    """
    schema = _without_combinators(schema, choice)
    if schema.get("default") not in (None, {}, []):
        return deepcopy(schema["default"])
    if allowed := [value for value in schema.get("enum", []) if value is not None]:
        return deepcopy(allowed[choice % len(allowed)])
    value_type = schema.get("type")
    if value_type in ("integer", "number") or (schema.get("x-kubernetes-int-or-string") and not value_type):
        return _number(schema, choice)
    if value_type == "string":
        return _string(schema)
    if value_type == "boolean":
        return False
    if value_type == "array":
        return _array(schema, optional_depth, choice)
    return _object(schema, optional_depth, choice)


def edited_to_obey_rules(schema: Object, obj: Object) -> Object:
    """Return the object after simple edits that satisfy more of the schema's top-level CEL rules."""
    rules = _creation_rules(schema)
    edits = []
    for rule in rules:
        for suggestion in suggested_edits(rule, "self"):
            if edit := _valid_edit(suggestion, schema):
                edits.append(edit)

    def rate(candidate: Object) -> int:
        variables = {"self": with_defaults(schema, candidate)}
        return score([holds(rule, variables) for rule in rules])

    return apply_helpful_edits(obj, edits, rate) if edits else obj


def with_defaults(schema: Object, value: Any) -> Any:
    """Return the value as a CEL rule sees it, after the API server has filled in the schema's defaults."""
    if not isinstance(value, dict):
        return value
    properties = schema.get("properties", {})
    completed = defaults_of(schema) | value
    return {name: with_defaults(properties.get(name, {}), child) for name, child in completed.items()}


def defaults_of(schema: Object) -> Object:
    """Return the default of each property of an object's schema that has one."""
    properties = schema.get("properties", {})
    return {
        name: property_schema["default"] for name, property_schema in properties.items() if "default" in property_schema
    }


def _without_combinators(schema: Object, choice: int) -> Object:
    """Merge all the branches of allOf, and one branch each of oneOf and anyOf, into the schema."""
    merged = {keyword: value for keyword, value in schema.items() if keyword not in ("allOf", "oneOf", "anyOf")}
    branches = list(schema.get("allOf", []))
    if one_of := schema.get("oneOf"):
        chosen = one_of[choice % len(one_of)]
        required_by_any = {name for branch in one_of for name in branch.get("required", [])}
        merged[_EXCLUDED_PROPERTIES] = required_by_any - set(chosen.get("required", []))
        branches.append(chosen)
    if any_of := schema.get("anyOf"):
        branches.append(any_of[choice % len(any_of)])
    for branch in branches:
        merged = _merge_schemas(merged, _without_combinators(branch, choice))
    return merged


def _merge_schemas(first: Object, second: Object) -> Object:
    merged = first | second
    merged["required"] = [*first.get("required", []), *second.get("required", [])]
    first_properties, second_properties = first.get("properties", {}), second.get("properties", {})
    merged["properties"] = {
        name: _merge_schemas(first_properties.get(name, {}), second_properties.get(name, {}))
        for name in first_properties | second_properties
    }
    return merged


def _number(schema: Object, choice: int) -> int | float:
    """Return the allowed number that is nearest to 1 + choice."""
    minimum, maximum = schema.get("minimum", -math.inf), schema.get("maximum", math.inf)
    step = schema.get("multipleOf") or 1
    steps = math.floor(min(max(1 + choice, minimum), maximum) / step)
    for number in (steps * step, (steps + 1) * step, (steps - 1) * step):
        is_large_enough = number > minimum if schema.get("exclusiveMinimum") else number >= minimum
        is_small_enough = number < maximum if schema.get("exclusiveMaximum") else number <= maximum
        if is_large_enough and is_small_enough:
            return int(number) if number == int(number) else float(number)
    return float((minimum + maximum) / 2)


def _string(schema: Object) -> str:
    """Return a string for the schema. Edits work only on object fields, so the string is wrapped as {"text": ...}."""
    rules = _creation_rules(schema)
    edits = []
    for rule in rules:
        suggestions = suggested_edits(rule.replace("self", "self.text"), "self")
        edits += [edit for edit in suggestions if isinstance(edit.value, str)]

    def rate(wrapper: Object) -> int:
        return score([holds(rule, {"self": wrapper["text"]}) for rule in rules])

    return str(apply_helpful_edits({"text": string_for(schema)}, edits, rate)["text"])


def _array(schema: Object, optional_depth: int, choice: int) -> list[Any]:
    length = min(max(schema.get("minItems", 1), 1), schema.get("maxItems", _MAX_ITEMS), _MAX_ITEMS)
    item_schema, map_keys = schema.get("items", {}), schema.get("x-kubernetes-list-map-keys", [])
    if map_keys:
        item_schema = item_schema | {"required": [*item_schema.get("required", []), *map_keys]}
    items = [example(item_schema, optional_depth, choice + index) for index in range(length)]
    for index in range(1, length):  # The entries of a set or a map must differ.
        if items[index] == "probe":
            items[index] = f"probe{index}"
        for key in map_keys:
            if dig(items[index], key) == "probe":
                items[index][key] = f"probe{index}"
    return items


def _object(schema: Object, optional_depth: int, choice: int) -> Object:
    properties, additional = schema.get("properties", {}), schema.get("additionalProperties")
    other_schema = additional if isinstance(additional, dict) else {}
    names = _property_names(schema, with_optional=optional_depth > 0)
    obj = {name: example(properties.get(name, other_schema), optional_depth - 1, choice) for name in names}
    if schema.get("x-kubernetes-embedded-resource"):
        obj |= {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "probe"}}
    return edited_to_obey_rules(schema, obj)


def _property_names(schema: Object, *, with_optional: bool) -> list[str]:
    """Return the required properties, plus all optional ones if `with_optional`, or enough to reach minProperties."""
    names = list(dict.fromkeys(schema.get("required", [])))
    unavailable = {*names, *schema.get(_EXCLUDED_PROPERTIES, ()), *dig(schema, "not", "required", default=[])}
    optional = [name for name in schema.get("properties", {}) if name not in unavailable]
    minimum = min(schema.get("minProperties", 0), _MAX_ITEMS)
    names += optional if with_optional else optional[: max(minimum - len(names), 0)]
    names += [f"probe{index}" for index in range(minimum - len(names))]
    return names[: schema.get("maxProperties")]


def _valid_edit(suggestion: FieldEdit, schema: Object) -> FieldEdit | None:
    """Return the suggestion with a concrete value, or None if the schema would not allow it."""
    path, value = suggestion
    if path == ("metadata", "name") and isinstance(value, str):
        return suggestion
    field_schema = _schema_at(schema, path)
    if field_schema is None or path[0] == "metadata":
        return None
    if value is PRESENT:
        return FieldEdit(path, example(field_schema))
    is_required = path[-1] in (_schema_at(schema, path[:-1]) or {}).get("required", [])
    return None if value is ABSENT and is_required else suggestion


def _creation_rules(schema: Object) -> list[str]:
    """Return the schema's CEL rules, without the transition rules, which apply only to an update."""
    rules = [validation.get("rule", "") for validation in schema.get("x-kubernetes-validations", [])]
    return [rule for rule in rules if "oldSelf" not in rule]


def _schema_at(schema: Object, path: PropertyPath) -> Object | None:
    for step in path:
        child = dig(schema, "properties", step, default=schema.get("additionalProperties"))
        if not isinstance(child, dict):
            return None
        schema = child
    return schema
