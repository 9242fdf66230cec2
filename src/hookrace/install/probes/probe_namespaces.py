"""Chooses the namespaces that probes (dry-run test requests) are sent to."""

from collections.abc import Sequence

from hookrace.core.kube import NAME_LABEL, Object
from hookrace.manifests.kinds import INITIAL_NAMESPACES
from hookrace.manifests.manifest import Manifest
from hookrace.manifests.selectors import labels_matching, requirements, selector_matches

# A namespace without labels, which represents users who have not opted in to any webhook.
PLAIN_NAMESPACE = "hookrace-probe"


class ProbeNamespaces:
    """Tracks the install's own namespaces, and the additional namespaces that its probes need."""

    def __init__(self, manifest: Manifest) -> None:
        self._manifest = manifest
        self._existing = {
            *INITIAL_NAMESPACES,
            *(namespace.ref.name for namespace in manifest.of_kind("Namespace")),
            *(document.ref.namespace for document in manifest.documents),
        }
        self._planned_labels: dict[str, dict[str, str]] = {PLAIN_NAMESPACE: {}}

    def labels(self, name: str) -> dict[str, str]:
        return self._manifest.namespace_labels(name) | self._planned_labels.get(name, {})

    def matching(self, selector: Object | None) -> str | None:
        """Return a namespace that matches the selector, planning a new one if necessary, or None if none can match."""
        allowed_names = _allowed_names(selector)
        candidates = list(self._planned_labels) if allowed_names is None else allowed_names
        for name in candidates:
            if selector_matches(selector, self.labels(name)):
                return name
        labels = labels_matching(selector) or {}
        labels.pop(NAME_LABEL, None)
        new_names = [f"{PLAIN_NAMESPACE}-{len(self._planned_labels)}"] if allowed_names is None else allowed_names
        for name in new_names:
            is_free = name not in self._existing and name not in self._planned_labels
            if is_free and selector_matches(selector, labels | {NAME_LABEL: name}):
                self._planned_labels[name] = labels
                return name
        return None

    def to_create(self, used: Sequence[str]) -> list[Object]:
        """Return the Namespace objects that hookrace must create before it sends the probes.

        The probes need PLAIN_NAMESPACE and the namespaces named in `used`. A namespace is left out if the manifests
        already define or use it, or if every cluster has it.
        """
        namespaces = []
        for name in dict.fromkeys([PLAIN_NAMESPACE, *used]):
            if name and name not in self._existing:
                metadata = {"name": name, "labels": self._planned_labels.get(name, {})}
                namespaces.append({"apiVersion": "v1", "kind": "Namespace", "metadata": metadata})
        return namespaces


def _allowed_names(selector: Object | None) -> Sequence[str] | None:
    """Return the names that the selector lists, or None if it selects by other labels alone."""
    for key, operator, values in requirements(selector):
        if (key, operator) == (NAME_LABEL, "In"):
            return values
    return None
