"""The sync settings that a custom resource gives to its GitOps controller."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from hookrace.core.kube import Object, group_of, name_of, namespace_of, version_of
from hookrace.core.tree_diff import FieldPath


@dataclass(frozen=True)
class IgnoreRule:
    """Names fields whose live values may differ from the manifest without counting as drift."""

    # Selects objects. Maps any of "group", "version", "kind", "name" and "namespace" to a regular expression.
    target: Mapping[str, str] = field(default_factory=dict)
    json_pointers: Sequence[str] = ()

    def ignores_field(self, live: Object, path: FieldPath) -> bool:
        """Return True if the rule ignores this field of the live object."""
        if not self.selects_object(live):
            return False
        steps = [str(step) for step in path]
        return any(steps[: len(prefix)] == prefix for prefix in self._ignored_paths(live))

    def selects_object(self, live: Object) -> bool:
        """Return True if the rule's target matches the object."""
        identity = {
            "group": group_of(live),
            "version": version_of(live),
            "kind": live["kind"],
            "name": name_of(live),
            "namespace": namespace_of(live),
        }
        return all(re.fullmatch(pattern, identity[key]) for key, pattern in self.target.items())

    def _ignored_paths(self, live: Object) -> Iterator[list[str]]:
        for pointer in self.json_pointers:
            yield [step.replace("~1", "/").replace("~0", "~") for step in pointer.split("/")[1:]]


@dataclass(frozen=True)
class SyncPolicy:
    """The settings that every controller has. A tool's folder subclasses this for its own settings."""

    prunes: bool = True  # an upgrade deletes the objects that the new version lacks
    corrects_drift: bool = True
    ignore_rules: Sequence[IgnoreRule] = ()

    def ignores(self, live: Object, path: FieldPath) -> bool:
        """Return True if a difference in this field of the live object does not count as drift."""
        return any(rule.ignores_field(live, path) for rule in self.ignore_rules)
