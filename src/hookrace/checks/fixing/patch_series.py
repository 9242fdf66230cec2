"""Makes each finding's patch on the result of the patches before it. A rule sees only the install as it was."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

from hookrace.checks.findings.common_patches import webhook_switched_off
from hookrace.core.kube import Object, ObjectRef
from hookrace.core.result import Finding
from hookrace.fixes.object_diff import changed_places
from hookrace.manifests.manifest import Manifest
from hookrace.manifests.strategic_merge import combined, parts_of

_PORT_FIELDS = {("tcpSocket", "port"), ("ports", "targetPort")}


def in_order(findings: Sequence[Finding]) -> list[Finding]:
    """A fix that moves a port comes first, since other patches name that port."""
    return sorted(findings, key=lambda finding: not finding.moves_port)


class PatchSeries:
    def __init__(self, manifest: Manifest) -> None:
        self._objects = {document.ref: document.obj for document in manifest.documents}
        self._earlier: dict[ObjectRef, list[tuple[Finding, Object]]] = defaultdict(list)

    def patches_of(self, finding: Finding) -> list[Object]:
        patches = []
        for patch in parts_of(finding.any_patch):
            moved = dict(earlier.moves_port for earlier, _ in self._earlier[ObjectRef.of(patch)] if earlier.moves_port)
            patches.append(_with_ports(patch, moved, ("", "")))
        return patches

    def why_not(self, patches: Sequence[Object]) -> str:
        """Return why these patches cannot follow the earlier ones, or "" if they can."""
        for patch in patches:
            ref = ObjectRef.of(patch)
            for finding, earlier in self._earlier[ref]:
                if changed_places(combined([earlier, patch]), combined([patch, earlier])) and not finding.moves_port:
                    return f"it would undo the fix for {finding.id}"
            (together,) = combined([*(earlier for _, earlier in self._earlier[ref]), patch])
            if name := webhook_switched_off(self._objects.get(ref, {}), together):
                return f"together with another fix, it would leave {name} with no namespace to match"
        return ""

    def add(self, finding: Finding, patches: Sequence[Object]) -> None:
        for patch in patches:
            self._earlier[ObjectRef.of(patch)].append((finding, patch))


def _with_ports(value: Any, moved: dict[int, int], keys: tuple[str, str]) -> Any:
    if isinstance(value, dict):
        return {key: _with_ports(inner, moved, (keys[1], key)) for key, inner in value.items()}
    if isinstance(value, list):
        return [_with_ports(item, moved, keys) for item in value]
    return moved.get(value, value) if keys in _PORT_FIELDS else value
