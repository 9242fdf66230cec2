"""Where a live object differs from the one that a GitOps controller wants."""

import base64
from collections.abc import Callable, Iterator
from copy import deepcopy
from typing import Any, NamedTuple

from hookrace.core.kube import Object, dig
from hookrace.installers.gitops.sync_policy import Path, managers_of
from hookrace.manifests.manifest import Document


class Drift(NamedTuple):
    document: Document
    field: str  # with an item's name in place of its position
    managers: list[str]  # that have it now


class _Difference(NamedTuple):
    wanted: Path
    live: Path
    value: Any  # the live one


def drift_of(document: Document, live: Object, is_ignored: Callable[[Object, Path], bool]) -> Iterator[Drift]:
    """A field that only the live object has is no drift."""
    for each in _differences(_with_data(document.obj), live):
        if not is_ignored(live, each.live):
            yield Drift(document, _name(_with_data(document.obj), each.wanted), managers_of(live, each.live))


def keeping(wanted: Object, live: Object, is_kept: Callable[[Object, Path], bool]) -> Object:
    """A copy that has the live values of those fields."""
    obj = deepcopy(_with_data(wanted))
    for each in (each for each in _differences(_with_data(wanted), live) if is_kept(live, each.live)):
        holder: Any = obj
        for step in each.wanted[:-1]:
            holder = holder[step]
        holder[each.wanted[-1]] = each.value
    return obj


def _with_data(obj: Object) -> Object:
    if obj["kind"] != "Secret" or "stringData" not in obj:
        return obj
    encoded = {key: base64.b64encode(str(each).encode()).decode() for key, each in obj["stringData"].items()}
    return {key: each for key, each in obj.items() if key != "stringData"} | {"data": obj.get("data", {}) | encoded}


def _differences(wanted: Any, live: Any, own: Path = (), path: Path = ()) -> Iterator[_Difference]:
    if isinstance(wanted, dict) and (isinstance(live, dict) or live is None):
        for key, each in wanted.items():
            yield from _differences(each, dig(live, key), (*own, key), (*path, key))
    elif isinstance(wanted, list) and isinstance(live, list) and (places := _places(wanted, live)) is not None:
        for at, place in enumerate(places):
            yield from _differences(wanted[at], live[place], (*own, at), (*path, place))
    elif wanted != live and (wanted or live):  # the API server leaves out what is empty
        yield _Difference(own, path, live)


def _places(wanted: list[Any], live: list[Any]) -> list[int] | None:
    """Where the live list has each item. None if the list differs as a whole."""
    names, live_names = ([dig(each, "name") for each in items] for items in (wanted, live))
    if names and all(name and live_names.count(name) == 1 for name in names):
        return [live_names.index(each) for each in names]
    return list(range(len(live))) if len(wanted) == len(live) else None


def _name(obj: Any, path: Path) -> str:
    name = ""
    for step in path:
        obj = obj[step]
        name += f".{step}" if isinstance(step, str) else f"[{dig(obj, 'name', default=step)}]"
    return name.removeprefix(".")
