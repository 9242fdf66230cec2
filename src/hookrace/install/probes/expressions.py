"""Evaluates simple CEL expressions, and derives from their text the object edits that may make them true."""

import re
from collections.abc import Callable, Iterator, Sequence
from copy import deepcopy
from typing import Any, NamedTuple

from hookrace.core.kube import Object

PropertyPath = tuple[str, ...]
PRESENT, ABSENT = object(), object()  # Special FieldEdit values: the field must exist, or must be removed.

# Longer or more deeply nested expressions are not evaluated, because they could overflow the CEL parser's stack.
_MAX_CHARACTERS = 2000
_MAX_BRACKETS = 40
_MAX_EDITS = 40
_STRING = r"""(?:'[^']*'|"[^"]*")"""
_LITERAL = rf"({_STRING}|true|false|-?\d+)"
_PATH_STEP = rf"\.(\w+)\b(?!\()|\[({_STRING})\]"
# For each CEL string method, a template for a string that satisfies the method.
_PASSING_STRINGS = {"startsWith": "{}probe", "endsWith": "probe{}", "contains": "probe{}probe"}


class FieldEdit(NamedTuple):
    """Sets one field of an object."""

    path: PropertyPath
    value: Any


def holds(expression: str, variables: Object) -> bool | None:
    """Return the value of a boolean CEL expression, or None if it cannot be evaluated here.

    Evaluation can fail for a valid expression, because Kubernetes adds its own functions and variables to CEL.
    """
    brackets = sum(expression.count(bracket) for bracket in "([{")
    if len(expression) > _MAX_CHARACTERS or brackets > _MAX_BRACKETS:
        return None
    # Imported lazily: most runs need no CEL, and the module cannot be imported again after pytester has unloaded it.
    import cel

    try:
        result = cel.evaluate(expression, variables)
    except Exception:  # The library has no common exception type.
        return None
    return result if isinstance(result, bool) else None


def score(results: Sequence[bool | None]) -> int:
    """Score the results of several expressions. 0 means all true, and a false result costs more than an unknown one."""
    return -2 * results.count(False) - results.count(None)


def string_literals(expression: str) -> list[str]:
    return [literal[1:-1] for literal in re.findall(_STRING, expression)]


def suggested_edits(expression: str, variable: str) -> Iterator[FieldEdit]:
    """Yield changes to the fields of a variable that might make the expression true."""
    field = rf"\b{variable}((?:\.\w+\b(?!\()|\[{_STRING}\])+)"
    for steps, literal in re.findall(rf"{field}\s*(?:==|>=|<=|in\s*\[)\s*{_LITERAL}", expression):
        yield FieldEdit(_parse_path(steps), _parse_literal(literal))
    for steps, operator, number in re.findall(rf"{field}\s*([<>])\s*(-?\d+)", expression):
        yield FieldEdit(_parse_path(steps), int(number) + (1 if operator == ">" else -1))
    for steps, method, literal in re.findall(rf"{field}\.(startsWith|endsWith|contains)\(({_STRING})\)", expression):
        yield FieldEdit(_parse_path(steps), _PASSING_STRINGS[method].format(literal[1:-1]))
    for key, steps in re.findall(rf"({_STRING})\s+in\s+{field}", expression):
        yield FieldEdit((*_parse_path(steps), key[1:-1]), PRESENT)
    for steps in dict.fromkeys(re.findall(field, expression)):
        yield FieldEdit(_parse_path(steps), PRESENT)
        yield FieldEdit(_parse_path(steps), ABSENT)


def apply_helpful_edits(obj: Object, edits: Sequence[FieldEdit], rate: Callable[[Object], int]) -> Object:
    """Apply each edit that improves the object's score, and return the result.

    `rate` returns 0 for a perfect object.
    """
    edits = edits[:_MAX_EDITS]
    one_by_one = [[edit] for edit in edits]
    # Some expressions need several edits at once. The list is reversed so that the first edit of a field is applied
    # last.
    all_additions = [edit for edit in reversed(edits) if edit.value is not ABSENT]
    best_rating = rate(obj)
    for batch in [*one_by_one, all_additions, *one_by_one]:
        if best_rating == 0:
            break
        candidate = _edited(obj, batch)
        rating = rate(candidate)
        if rating > best_rating:
            obj, best_rating = candidate, rating
    return obj


def _edited(obj: Object, edits: Sequence[FieldEdit]) -> Object:
    obj = deepcopy(obj)
    for path, value in edits:
        parent: Any = obj
        for step in path[:-1]:
            if isinstance(parent, dict):
                parent = parent.get(step) if value is ABSENT else parent.setdefault(step, {})
        if not isinstance(parent, dict):
            continue
        if value is ABSENT:
            parent.pop(path[-1], None)
        else:
            parent[path[-1]] = deepcopy(value)
    return obj


def _parse_path(steps: str) -> PropertyPath:
    return tuple(field or quoted_key[1:-1] for field, quoted_key in re.findall(_PATH_STEP, steps))


def _parse_literal(literal: str) -> str | bool | int:
    if literal[0] in "'\"":
        return literal[1:-1]
    return literal == "true" if literal.isalpha() else int(literal)
