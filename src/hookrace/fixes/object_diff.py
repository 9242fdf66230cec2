"""What differs between objects, and carrying a change over to an object that has changed since."""

import json
import re
from collections.abc import Iterator, Mapping
from typing import Any

from hookrace.core.kube import Object, ObjectRef

Place = tuple[Any, ...]  # an object's reference, then keys, and the names or indexes of items
_UNORDERED = ("dnsNames", "usages", "topologySpreadConstraints")
_CHECKSUM = re.compile(r"[0-9a-f]{32,}")


def differences(one: Mapping[ObjectRef, Object], other: Mapping[ObjectRef, Object]) -> set[Place]:
    """An empty part is as good as none, and a checksum only follows what it is of."""
    return changed_places(dict(one), dict(other))


def changed_places(one: Any, other: Any) -> set[Place]:
    return {place for place, _ in {*_leaves(one, ())} ^ {*_leaves(other, ())}}


def carried_over(before: Any, after: Any, now: Any) -> Any:
    """`now`, with what changed from `before` to `after`."""
    if before == after:
        return now
    if isinstance(after, dict) and isinstance(now, dict):
        before = before if isinstance(before, dict) else {}
        kept = {key: each for key, each in now.items() if key in after or key not in before}
        changed = (key for key in after if before.get(key) != after[key])
        return kept | {key: carried_over(before.get(key), after[key], now.get(key)) for key in changed}
    if isinstance(after, list) and isinstance(now, list) and all(item in after for item in before or []):
        return [*now, *(item for item in after if item not in (before or []) and item not in now)]
    if isinstance(after, list) and isinstance(now, list) and len(before or []) <= min(len(after), len(now)):
        both = list(map(carried_over, before or [], after, now))
        return [*both, *now[len(both) :], *(each for each in after[len(both) :] if each not in now)]
    return after


def _leaves(value: Any, place: Place) -> Iterator[tuple[Place, str]]:
    if isinstance(value, dict):
        for key, each in value.items():
            yield from _leaves(each, (*place, key))
    elif isinstance(value, list) and place[-1:] == ("matchExpressions",):
        yield from (((*place, each), "") for expression in value for each in _requirements(expression))
    elif isinstance(value, list) and place and place[-1] in _UNORDERED:
        yield from (((*place, json.dumps(item, sort_keys=True)), "") for item in value)
    elif isinstance(value, list):
        for key, item in zip(_keys_of(value), value, strict=True):
            yield from _leaves(item, (*place, key))
    elif value is not None and not ("annotations" in place and _CHECKSUM.fullmatch(str(value))):
        yield place, repr(value)


def _keys_of(items: list[Any]) -> list[Any]:
    """By its name, a container is the same one when another is put before it."""
    names = [str(item.get("name") or item.get("port") or "") if isinstance(item, dict) else "" for item in items]
    return names if all(names) and len(set(names)) == len(names) else list(range(len(items)))


def _requirements(expression: Any) -> list[str]:
    """Two NotIn on one key are the same as one with the values of both."""
    if isinstance(expression, dict) and expression.get("operator") == "NotIn":
        return [f"{expression.get('key')} is not {each}" for each in expression.get("values") or []]
    return [json.dumps(expression, sort_keys=True)]
