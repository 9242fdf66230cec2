"""The namespaces that probes go to."""

from hookrace.core.kube import NAME_LABEL, Object, name_of, namespace_of
from hookrace.manifests.kinds import INITIAL_NAMESPACES
from hookrace.manifests.manifest import Manifest
from hookrace.manifests.selectors import labels_matching, requirements, selector_matches

PLAIN = "hookrace-probe"


class Namespaces:
    def __init__(self, manifest: Manifest) -> None:
        self._manifest = manifest
        self._existing = {
            *INITIAL_NAMESPACES,
            *(name_of(each.obj) for each in manifest.of_kind("Namespace")),
            *(namespace_of(each.obj) for each in manifest.documents),
        }
        self._planned: dict[str, dict[str, str]] = {PLAIN: {}}

    def labels(self, name: str) -> dict[str, str]:
        return self._manifest.namespace_labels(name) | self._planned.get(name, {})

    def matching(self, selector: Object | None) -> str | None:
        """A namespace that a selector takes, planning a new one if need be."""
        named = [values for key, operator, values in requirements(selector) if (key, operator) == (NAME_LABEL, "In")]
        for name in named[0] if named else self._planned:
            if selector_matches(selector, self.labels(name)):
                return name
        labels = labels_matching(selector) or {}
        labels.pop(NAME_LABEL, None)
        for name in named[0] if named else [f"{PLAIN}-{len(self._planned)}"]:
            fresh = name not in self._existing and name not in self._planned
            if fresh and selector_matches(selector, labels | {NAME_LABEL: name}):
                self._planned[name] = labels
                return name
        return None

    def to_create(self, used: list[str]) -> list[Object]:
        return [
            {"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name, "labels": self._planned.get(name, {})}}
            for name in dict.fromkeys([PLAIN, *used])
            if name and name not in self._existing
        ]
