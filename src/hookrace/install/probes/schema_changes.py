"""Values that an old schema takes and a new one may not, for each place where the two differ."""

import itertools
import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from functools import partial
from typing import Any, NamedTuple

from hookrace.core.kube import Object
from hookrace.install.probes.expressions import holds
from hookrace.install.probes.schemas import example, with_defaults

ITEM, ENTRY = "[*]", "{*}"  # steps into an array and a map
# What a malformed schema raises. It is the API server's to refuse.
MALFORMED = (TypeError, AttributeError, ValueError, OverflowError, KeyError, IndexError)
_NOT_ITS_OWN = ("description", "title", "example", "externalDocs", "properties", "items")
_RULES = "x-kubernetes-validations"
_ODD_STRINGS = ("", "a", "Not Valid!", "A_b.c/1:2", "0")
_LARGEST = 4096
_MOST_COMBINATIONS = 600
_FOR_EACH_RULE = 4
_ABSENT = object()


class Change(NamedTuple):
    path: tuple[str, ...]
    value: Any
    then: tuple[Any, ...] = ()  # what it is updated to, for a rule about transitions


class Difference(NamedTuple):
    """A place where the new schema may take less."""

    path: tuple[str, ...]
    what: str
    changes: list[Change]  # none, if no value could be aimed at it


def differences(old: Object, new: Object | None, path: tuple[str, ...] = ()) -> Iterator[Difference]:
    if old == new:
        return
    if new is None:
        yield Difference(path, "removal", _made(lambda: [Change(path, example(old))]))
        return
    earlier = [each["rule"] for each in old.get(_RULES, [])]
    for rule in (each["rule"] for each in new.get(_RULES, []) if each["rule"] not in earlier):
        yield Difference(path, "new rule", _made(partial(_against, rule, old, path)))
    if _own(old) != _own(new):
        edges = _made(lambda: [Change(path, each) for each in _edges(old, new)])
        if new.get("pattern") not in (None, old.get("pattern")):
            yield Difference(path, "pattern", [each for each in edges if _tells_apart(old, new, each.value)])
        yield Difference(path, "", edges)
    takes_any = new.get("x-kubernetes-preserve-unknown-fields") or new.get("additionalProperties")
    for name, inner in old.get("properties", {}).items():
        if (later := new.get("properties", {}).get(name)) is not None or not takes_any:
            yield from differences(inner, later, (*path, name))
    for key, step in (("items", ITEM), ("additionalProperties", ENTRY)):
        if isinstance(old.get(key), dict) and isinstance(new.get(key), dict):
            yield from differences(old[key], new[key], (*path, step))


def _made(make: Callable[[], Iterable[Change]]) -> list[Change]:
    with suppress(*MALFORMED):
        return list(make())
    return []


def _tells_apart(old: Object, new: Object, value: object) -> bool:
    with suppress(re.error, TypeError):  # Go has a syntax of its own
        return bool(re.search(old.get("pattern", ""), str(value)) and not re.search(new["pattern"], str(value)))
    return False


def holding(schema: Object, path: tuple[str, ...], value: Any) -> Any:
    """The least that the schema asks for, with that value at that path."""
    if not path:
        return value
    step, rest, around = path[0], path[1:], _plain(schema)
    if step == ITEM:
        return [holding(schema["items"], rest, value), *around[1:]]
    if step == ENTRY:
        return around | {"probe0": holding(schema["additionalProperties"], rest, value)}
    return around | {step: holding(schema["properties"][step], rest, value)}


def _plain(schema: Object, optional: int = 0) -> Any:
    return example(schema | {"default": None}, optional)


def _own(schema: Object) -> Object:
    own = {key: value for key, value in schema.items() if key not in _NOT_ITS_OWN}
    defaults = {name: each["default"] for name, each in schema.get("properties", {}).items() if "default" in each}
    return own | {"additionalProperties": bool(own.get("additionalProperties")), "defaults": defaults}


def _edges(old: Object, new: Object) -> Iterator[Any]:
    """Just beyond each of the new bounds, and on the old ones. The API server says which of them the old one takes."""
    yield _plain(old)
    if old.get("nullable") and not new.get("nullable"):
        yield None
    kind = old.get("type")
    if "enum" in old:
        yield from [each for each in old["enum"] if each not in new.get("enum", ())][:8]
    elif kind in ("integer", "number"):
        yield from _numbers(old, new)
    elif kind == "string":
        yield from _strings(old, new)
    elif kind == "array":
        yield from (_items(old, size) for size in _sizes(old, new, "Items"))
        yield _items(old, 1) * 2
    elif kind == "boolean":
        yield True
    elif old.get("x-kubernetes-int-or-string"):
        yield "50%"
    else:
        yield from _objects(old, new)


def _numbers(old: Object, new: Object) -> Iterator[float]:
    for key, step in (("maximum", 1), ("minimum", -1)):
        if key in new:
            yield new[key] + step * (old.get("multipleOf") or 1)
        yield from (each for each in (new.get(key), old.get(key)) if each is not None)
    if old.get("type") == "number":
        yield _plain(old) + 0.5
    yield from (_plain(old) + 1, 2**31)


def _strings(old: Object, new: Object) -> Iterator[str]:
    usual = _plain(old)
    for size in _sizes(old, new, "Length"):
        yield (usual + (usual[-1:] or "a") * size)[:size]
    yield from _ODD_STRINGS
    if old.get("pattern"):  # other things that it allows
        yield from (each + usual for each in ("A", "0", "a-", "a.", "a_"))
        yield from re.findall(r"[(|]([\w.-]+)(?=[|)])", old["pattern"])[:8]


def _sizes(old: Object, new: Object, what: str) -> list[int]:
    beyond = [new.get(f"max{what}", _LARGEST) + 1, new.get(f"min{what}", 0) - 1, old.get(f"min{what}", 0)]
    return [each for each in dict.fromkeys(beyond) if 0 <= each <= _LARGEST]


def _items(schema: Object, size: int) -> list[Any]:
    """They differ, as sets and maps need."""
    first = _plain(schema | {"minItems": 1, "maxItems": 1})[0]
    keys = schema.get("x-kubernetes-list-map-keys", [])

    def nth(value: Any, at: int) -> Any:
        if isinstance(value, dict):
            return value | {key: nth(value[key], at) for key in keys[:1] if key in value}
        if not at or isinstance(value, bool | list):
            return value
        return value + (str(at) if isinstance(value, str) else at)

    choices = schema.get("items", {}).get("enum")
    return [choices[at % len(choices)] if choices else nth(first, at) for at in range(size)]


def _objects(old: Object, new: Object) -> Iterator[Object]:
    least = _plain(old)
    yield from (least, _plain(old, 1))
    extra = old["additionalProperties"] if isinstance(old.get("additionalProperties"), dict) else {"type": "string"}
    if old.get("additionalProperties") or old.get("x-kubernetes-preserve-unknown-fields"):
        for size in (1, *_sizes(old, new, "Properties")):
            yield least | {f"probe{at}": example(extra) for at in range(size)}


def _against(rule: str, old: Object, path: tuple[str, ...]) -> Iterator[Change]:
    earlier = [each["rule"] for each in old.get(_RULES, [])]
    # A rule sees a value with its defaults, so two that differ only in those are one.
    stored = {repr(with_defaults(old, each)): each for each in _variations(old, rule)}
    values = [each for each in stored.values() if False not in (_holds(one, old, self=each) for one in earlier)]
    if "oldSelf" in rule:
        pairs = itertools.permutations(values[:25], 2)
        judged = [(_holds(rule, old, oldSelf=a, self=b), Change(path, a, (b,))) for a, b in pairs]
    else:
        judged = [(_holds(rule, old, self=each), Change(path, each)) for each in values]
    # What cannot be evaluated here is left for the API server to judge.
    for wanted, most in ((False, _FOR_EACH_RULE), (None, 3 * _FOR_EACH_RULE)):
        found = [each for verdict, each in judged if verdict is wanted]
        yield from found[:: max(1, len(found) // most)]


def _holds(rule: str, schema: Object, **values: Any) -> bool | None:
    return holds(rule, {name: with_defaults(schema, each) for name, each in values.items()})


def _variations(schema: Object, rule: str, depth: int = 0) -> list[Any]:
    """Different values of what a rule reads, with the literals that it names."""
    usual = _plain(schema)
    numbers = [int(each) + step for each in re.findall(r"\b\d{1,9}\b", rule) for step in (0, 1, -1)]
    sizes = [each for each in dict.fromkeys([0, 2, *numbers]) if 0 <= each <= _LARGEST]
    if "enum" in schema:
        return list(schema["enum"][:8])
    if isinstance(usual, bool):
        return [False, True]
    if isinstance(usual, int | float):
        return list(dict.fromkeys([usual, usual + 1, 0, *numbers]))
    if isinstance(usual, str):
        texts = [a or b for a, b in re.findall(r"'([^']*)'|" r'"([^"]*)"', rule)]
        return list(dict.fromkeys([usual, f"{usual}2", *texts, *_ODD_STRINGS, *("a" * each for each in sizes)]))
    if depth > 3:
        return [usual]
    if isinstance(usual, list):
        singles = [[each] for each in _variations(schema.get("items", {}), rule, depth + 1)[:12]]
        return [*singles, *(_items(schema, each) for each in sizes), _items(schema, 1) * 2]
    fields = schema.get("properties", {})
    read = {name: each for name, each in fields.items() if re.search(rf"\.\??{re.escape(name)}\b", rule)}
    if not read:
        inner = list(fields.items())[:_FOR_EACH_RULE] if "oldSelf" in rule else []
        changed = [usual | {name: one} for name, each in inner for one in _variations(each, rule, depth + 1)[:4]]
        return [*_objects(schema, schema), *changed]
    most = max(2, int(_MOST_COMBINATIONS ** (1 / len(read))))
    options = [
        ([] if name in schema.get("required", []) else [_ABSENT]) + _variations(each, rule, depth + 1)
        for name, each in read.items()
    ]
    return [
        {key: value for key, value in (usual | dict(zip(read, chosen, strict=True))).items() if value is not _ABSENT}
        for chosen in itertools.islice(itertools.product(*(each[:most] for each in options)), _MOST_COMBINATIONS)
    ]
