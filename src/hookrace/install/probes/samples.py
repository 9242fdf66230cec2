"""Builds samples: custom objects that are stored before an upgrade to test the changes in their CRD schemas."""

import itertools
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import NamedTuple

from hookrace.core.kube import Object, dig, name_of
from hookrace.install.probes.custom_objects import custom_bodies
from hookrace.install.probes.expressions import PropertyPath
from hookrace.install.probes.probe_namespaces import PLAIN_NAMESPACE
from hookrace.install.probes.round_robin import round_robin
from hookrace.install.probes.schema_changes import (
    MALFORMED_SCHEMA_ERRORS,
    SchemaChange,
    TrialValue,
    minimal_value_with,
    schema_changes,
)
from hookrace.manifests.kinds import Kind, kind_of_crd
from hookrace.manifests.manifest import Document, Manifest

SAMPLE_NAME_PREFIX = f"{PLAIN_NAMESPACE}-stored"  # Samples are named with this prefix and a number.
_MAX_SAMPLES = 400
_IDENTITY_FIELDS = ("apiVersion", "kind", "metadata")
_STATUS_SCHEMA = ("schema", "openAPIV3Schema", "properties", "status")


class TargetedChange(NamedTuple):
    """A change in a kind's schema that a sample is meant to test."""

    kind: str
    field: str
    aspect: str  # See SchemaChange.aspect.

    def __str__(self) -> str:
        place = f"{self.kind}.{self.field}" if self.field else self.kind
        return f"the {self.aspect} of {place}" if self.aspect else place


class SampleUpdate(NamedTuple):
    """An update to a stored sample, which tests a CEL transition rule (a rule that uses oldSelf)."""

    body: Object
    depth: int  # The nesting depth of the changed value in `body`.

    def applied_to(self, obj: Object) -> Object:
        """Return the stored object with the change applied."""
        return _overlay(obj, self.body, self.depth) | {field: obj[field] for field in _IDENTITY_FIELDS}


@dataclass(frozen=True)
class Sample:
    """One object to store while the earlier version is installed."""

    crd: Document  # The new version's CRD, or the earlier version's CRD if the upgrade removes it.
    candidate_objects: Sequence[Object]  # Alternative objects. The first one that the API server accepts is stored.
    field: str = ""  # The field that the sample tests. Empty for a sample that targets no schema change.
    update: SampleUpdate | None = None  # An update that the earlier version allows, and the new version should allow.
    targeted_changes: Sequence[TargetedChange] = ()  # The schema changes that the sample tests.


@dataclass(frozen=True)
class Samples:
    """The samples for one upgrade."""

    all: Sequence[Sample]
    # Every schema change, including changes for which no sample could be built.
    schema_changes: Sequence[TargetedChange]
    notes: Sequence[str]


def samples_for(earlier: Manifest, later: Manifest) -> Samples:
    """Return a basic sample for each served version of each CRD, plus samples that test each schema change."""
    ordinary, aimed_by_version = [], []
    aims: list[TargetedChange] = []
    names = (f"{SAMPLE_NAME_PREFIX}-{number}" for number in itertools.count(1))
    for old_crd in earlier.of_kind("CustomResourceDefinition"):
        new_crd = later.find(old_crd.ref.kind, old_crd.ref.name, group=old_crd.ref.group) or old_crd
        kind, new_versions = kind_of_crd(old_crd.obj), _served_versions(new_crd)
        for version, old_version in _served_versions(old_crd).items():
            name = next(names)
            bodies = custom_bodies(earlier, kind, version, name)
            ordinary.append(Sample(new_crd, [_as_object(kind, version, body, name) for body in bodies]))
            changes = _changes_between(old_version, new_versions[version]) if version in new_versions else []
            aims += [_aim_at(kind, change) for change in changes]
            aimed_by_version.append(list(_aimed_samples(new_crd, kind, old_version, changes, bodies, names)))
    aimed, notes = round_robin(aimed_by_version), []
    if len(aimed) > _MAX_SAMPLES:
        notes = [
            f"The CRD schemas differ in many places, so only {_MAX_SAMPLES} of the {len(aimed)} test objects for "
            "those changes were tried."
        ]
    return Samples([*ordinary, *aimed[:_MAX_SAMPLES]], list(dict.fromkeys(aims)), notes)


def _served_versions(crd: Document) -> dict[str, Object]:
    return {version["name"]: version for version in crd.obj["spec"]["versions"] if version.get("served")}


def _changes_between(old_version: Object, new_version: Object) -> list[SchemaChange]:
    changes: list[SchemaChange] = []
    with suppress(*MALFORMED_SCHEMA_ERRORS):
        old_schema, old_status = _writable_schema(old_version), dig(old_version, *_STATUS_SCHEMA)
        changes += schema_changes(old_schema, _writable_schema(new_version))
        if old_status and "status" not in old_schema["properties"]:
            # The API server drops the status on CREATE, so status changes are listed but get no sample.
            status_changes = schema_changes(old_status, dig(new_version, *_STATUS_SCHEMA), ("status",))
            changes += [change._replace(trials=()) for change in status_changes]
    return changes


def _writable_schema(version: Object) -> Object:
    """Return the schema of the fields that a CREATE can set, except apiVersion, kind and metadata."""
    schema: Object = dig(version, "schema", "openAPIV3Schema", default={})
    left_out = (*_IDENTITY_FIELDS, "status") if "status" in version.get("subresources", {}) else _IDENTITY_FIELDS
    return schema | {
        "properties": {name: value for name, value in schema.get("properties", {}).items() if name not in left_out},
        "required": [name for name in schema.get("required", []) if name not in left_out],
    }


def _aim_at(kind: Kind, change: SchemaChange) -> TargetedChange:
    return TargetedChange(kind.kind, ".".join(change.path).replace(".[", "["), change.aspect)


def _aimed_samples(
    crd: Document,
    kind: Kind,
    old_version: Object,
    changes: Sequence[SchemaChange],
    ordinary_bodies: Sequence[Object],
    names: Iterator[str],
) -> Iterator[Sample]:
    for trial, aims in _distinct_trials(kind, changes):
        name, depth = next(names), len(trial.path)
        with suppress(*MALFORMED_SCHEMA_ERRORS):
            schema = _writable_schema(old_version)
            minimal = minimal_value_with(schema, trial.path, trial.value)
            # CEL rules on parent fields, or a real webhook, may require fields that the minimal body lacks, so also try
            # the value inside the basic bodies.
            bodies = [minimal]
            for ordinary in ordinary_bodies[:2]:
                combined = _overlay(ordinary, minimal, depth)
                if combined not in bodies:
                    bodies.append(combined)
            update = (
                SampleUpdate(minimal_value_with(schema, trial.path, trial.updates[0]), depth) if trial.updates else None
            )
            candidates = [_as_object(kind, old_version["name"], body, name) for body in bodies]
            yield Sample(crd, candidates, aims[0].field, update, aims)


def _distinct_trials(kind: Kind, changes: Sequence[SchemaChange]) -> list[tuple[TrialValue, list[TargetedChange]]]:
    """Return each distinct value with all the changes that it tests.

    The values of different fields are interleaved, so that every field gets a sample even if the list is truncated.
    """
    by_field: dict[PropertyPath, dict[str, tuple[TrialValue, list[TargetedChange]]]] = {}
    for change in changes:
        for trial in change.trials:
            trials = by_field.setdefault(trial.path, {})
            _, aims = trials.setdefault(repr(trial), (trial, []))
            aims.append(_aim_at(kind, change))
    return round_robin(trials.values() for trials in by_field.values())


def _overlay(base: object, top: Object, depth: int) -> Object:
    """Merge `top` into `base`, `depth` levels deep. At deeper levels, `top` replaces `base`."""
    if not isinstance(base, dict) or not isinstance(top, dict) or depth == 0:
        return top
    return base | {field: _overlay(base.get(field), value, depth - 1) for field, value in top.items()}


def _as_object(kind: Kind, version: str, body: Object, name: str) -> Object:
    is_named_by_its_schema = name_of(body) and not name_of(body).startswith(SAMPLE_NAME_PREFIX)
    metadata = {"name": name_of(body) if is_named_by_its_schema else name}
    if kind.namespaced:
        metadata["namespace"] = PLAIN_NAMESPACE
    return {"apiVersion": kind.api_version(version), "kind": kind.kind, **body, "metadata": metadata}
