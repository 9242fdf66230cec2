"""Custom objects to store before an upgrade, aimed at what it changes in their schemas."""

import itertools
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import NamedTuple

from hookrace.core.kube import Object, dig, name_of
from hookrace.install.probes.custom import custom_bodies
from hookrace.install.probes.probe_namespaces import PLAIN
from hookrace.install.probes.schema_changes import MALFORMED, Change, Difference, differences, holding
from hookrace.manifests.kinds import Kind, kind_of_crd
from hookrace.manifests.manifest import Document, Manifest

MOST_SAMPLES = 400
STORED = f"{PLAIN}-stored"
_ENVELOPE = ("apiVersion", "kind", "metadata")
_STATUS = ("schema", "openAPIV3Schema", "properties", "status")


class Aim(NamedTuple):
    """A difference between the two schemas of a kind."""

    kind: str
    field: str
    what: str

    def __str__(self) -> str:
        return f"{f'the {self.what} of ' if self.what else ''}{self.kind}{self.field and '.'}{self.field}"


class Update(NamedTuple):
    body: Object
    depth: int  # of the value that changes

    def of(self, obj: Object) -> Object:
        return _over(obj, self.body, self.depth) | {key: obj[key] for key in _ENVELOPE}


@dataclass(frozen=True)
class Sample:
    definition: Document  # the later release's, or else the earlier one's
    forms: list[Object]  # the first that is taken is stored
    field: str = ""  # where it is aimed
    update: Update | None = None  # what it must be possible to change it to
    aims: Sequence[Aim] = ()


@dataclass(frozen=True)
class Samples:
    all: list[Sample]
    aims: list[Aim]  # also those that no sample has
    notes: list[str]


def samples_for(earlier: Manifest, later: Manifest) -> Samples:
    """With the same release twice, there is one ordinary object of each served version."""
    ordinary: list[Sample] = []
    aimed: list[list[Sample]] = []
    aims: list[Aim] = []
    names = (f"{STORED}-{each}" for each in itertools.count(1))
    for old in earlier.of_kind("CustomResourceDefinition"):
        new, kind = later.find(old.obj["kind"], name_of(old.obj), group=old.ref.group) or old, kind_of_crd(old.obj)
        served = {each["name"]: each for each in new.obj["spec"]["versions"] if each.get("served")}
        for version in (each for each in old.obj["spec"]["versions"] if each.get("served")):
            bodies = custom_bodies(earlier, kind, version["name"], name := next(names))
            ordinary.append(Sample(new, [_object(kind, version, each, name) for each in bodies]))
            found = _differences(version, served[version["name"]]) if version["name"] in served else []
            aims += [_aim(kind, each) for each in found]
            aimed.append(list(_aimed(new, kind, version, found, bodies, names)))
    in_turn = [each for rank in itertools.zip_longest(*aimed) for each in rank if each]
    notes = [f"The schemas differ in many places: {MOST_SAMPLES} of {len(in_turn)} objects aimed at them were tried."]
    return Samples(
        [*ordinary, *in_turn[:MOST_SAMPLES]], list(dict.fromkeys(aims)), notes if len(in_turn) > MOST_SAMPLES else []
    )


def _differences(old: Object, new: Object) -> list[Difference]:
    """A creation drops the status, so no object is aimed at that."""
    found: list[Difference] = []
    with suppress(*MALFORMED):
        found += differences(_schema(old), _schema(new))
        if "status" not in _schema(old)["properties"] and (status := dig(old, *_STATUS)):
            found += [each._replace(changes=[]) for each in differences(status, dig(new, *_STATUS), ("status",))]
    return found


def _aim(kind: Kind, difference: Difference) -> Aim:
    return Aim(kind.kind, ".".join(difference.path).replace(".[", "["), difference.what)


def _schema(version: Object) -> Object:
    schema: Object = dig(version, "schema", "openAPIV3Schema", default={})
    apart = (*_ENVELOPE, "status") if "status" in version.get("subresources", {}) else _ENVELOPE
    properties = {key: value for key, value in schema.get("properties", {}).items() if key not in apart}
    return schema | {
        "properties": properties,
        "required": [each for each in schema.get("required", []) if each not in apart],
    }


def _aimed(
    definition: Document, kind: Kind, old: Object, found: list[Difference], bodies: list[Object], names: Iterator[str]
) -> Iterator[Sample]:
    by_place: dict[tuple[str, ...], dict[str, tuple[Change, list[Aim]]]] = {}
    for difference in found:
        for change in difference.changes:
            _, aims = by_place.setdefault(change.path, {}).setdefault(repr(change), (change, []))
            aims.append(_aim(kind, difference))
    ranks = itertools.zip_longest(*(each.values() for each in by_place.values()))
    for change, aims in (each for rank in ranks for each in rank if each):
        with suppress(*MALFORMED):
            name, body = next(names), holding(_schema(old), change.path, change.value)
            # Rules higher up, and a real validator, may ask for what only the ordinary objects have.
            forms = [body, *(_over(each, body, len(change.path)) for each in bodies[:2])]
            objects = [_object(kind, old, each, name) for at, each in enumerate(forms) if each not in forms[:at]]
            updates = [holding(_schema(old), change.path, each) for each in change.then]
            update = Update(updates[0], len(change.path)) if updates else None
            yield Sample(definition, objects, aims[0].field, update, aims)


def _over(base: object, body: Object, depth: int) -> Object:
    if not isinstance(base, dict) or not isinstance(body, dict) or not depth:
        return body
    return base | {key: _over(base.get(key), each, depth - 1) for key, each in body.items()}


def _object(kind: Kind, version: Object, body: Object, name: str) -> Object:
    dictated = name_of(body) if not name_of(body).startswith(STORED) else ""
    metadata = {"name": dictated or name} | ({"namespace": PLAIN} if kind.namespaced else {})
    return {"apiVersion": kind.api_version(version["name"]), "kind": kind.kind, **body, "metadata": metadata}
