"""Just enough use of CEL to pass simple rules: evaluate them, and try the edits that their text suggests."""

import re
from collections.abc import Callable, Iterator, Sequence
from copy import deepcopy
from typing import Any

from hookrace.core.kube import Object

Path = tuple[str, ...]
Edit = tuple[Path, Any]
PRESENT, ABSENT = object(), object()

_LONGEST = 2000  # characters: the parser recurses, and a long rule is no simple one
_DEEPEST = 40
_MOST_EDITS = 40
_TEXT = r"""(?:'[^']*'|"[^"]*")"""
_LITERAL = rf"({_TEXT}|true|false|-?\d+)"
_PASSING = {"startsWith": "{}probe", "endsWith": "probe{}", "contains": "probe{}probe"}
_STEP = rf"\.(\w+)\b(?!\()|\[({_TEXT})\]"


def holds(expression: str, variables: Object) -> bool | None:
    """None if it cannot be evaluated here: Kubernetes adds functions and variables of its own."""
    if len(expression) > _LONGEST or sum(map(expression.count, "([{")) > _DEEPEST:
        return None
    import cel  # here, because most runs need none, and it cannot be imported again after pytester has dropped it

    try:
        result = cel.evaluate(expression, variables)
    except Exception:  # the library raises many built-in types
        return None
    return result if isinstance(result, bool) else None


def score(results: Sequence[bool | None]) -> int:
    """Zero is best. A rule that is unknown is better than one that is false."""
    return -sum(2 if each is False else each is None for each in results)


def suggested_edits(expression: str, root: str) -> Iterator[Edit]:
    """Changes to the variable `root` that might make an expression true."""
    path = rf"\b{root}((?:\.\w+\b(?!\()|\[{_TEXT}\])+)"
    for steps, literal in re.findall(rf"{path}\s*(?:==|>=|<=|in\s*\[)\s*{_LITERAL}", expression):
        yield _path(steps), _value(literal)
    for steps, operator, number in re.findall(rf"{path}\s*([<>])\s*(-?\d+)", expression):
        yield _path(steps), int(number) + (1 if operator == ">" else -1)
    for steps, test, text in re.findall(rf"{path}\.(startsWith|endsWith|contains)\(({_TEXT})\)", expression):
        yield _path(steps), _PASSING[test].format(text[1:-1])
    for key, steps in re.findall(rf"({_TEXT})\s+in\s+{path}", expression):
        yield (*_path(steps), key[1:-1]), PRESENT
    for steps in dict.fromkeys(re.findall(path, expression)):
        yield _path(steps), PRESENT
        yield _path(steps), ABSENT


def improve(value: Object, edits: Sequence[Edit], judge: Callable[[Object], int]) -> Object:
    """Keep each edit that brings `judge` closer to zero."""
    edits, best = edits[:_MOST_EDITS], judge(value)
    additions = [each for each in reversed(edits) if each[1] is not ABSENT]
    # Some rules need several edits at once, so all together is tried too.
    for batch in [*([each] for each in edits), additions, *([each] for each in edits)]:
        if best == 0:
            break
        candidate = _edited(value, batch)
        if (result := judge(candidate)) > best:
            value, best = candidate, result
    return value


def _edited(value: Object, edits: Sequence[Edit]) -> Object:
    value = deepcopy(value)
    for path, new in edits:
        holder: Any = value
        for step in path[:-1]:
            if isinstance(holder, dict):
                holder = holder.get(step) if new is ABSENT else holder.setdefault(step, {})
        if isinstance(holder, dict) and new is ABSENT:
            holder.pop(path[-1], None)
        elif isinstance(holder, dict):
            holder[path[-1]] = deepcopy(new)
    return value


def _path(steps: str) -> Path:
    return tuple(field or key[1:-1] for field, key in re.findall(_STEP, steps))


def _value(literal: str) -> Any:
    if literal[0] in "'\"":
        return literal[1:-1]
    return literal == "true" if literal.isalpha() else int(literal)
