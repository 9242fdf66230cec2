"""Adjusts each patch to apply after the earlier patches, because rules write patches against the unpatched install."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any

from hookrace.checks.fixing.fix_records import FixRequest
from hookrace.checks.framework.patch_safety import webhook_disabled_by
from hookrace.core.kube import Object, ObjectRef
from hookrace.fixes.object_diff import changed_fields
from hookrace.manifests.manifest import Manifest
from hookrace.manifests.strategic_merge import combine_patches

# The (parent field, field) pairs in which a rule's patch can refer to the server's port.
_PORT_FIELDS = {("tcpSocket", "port"), ("ports", "targetPort")}


class PatchSeries:
    """The patches that have been applied to one install so far."""

    def __init__(self, manifest: Manifest) -> None:
        self._objects = {document.ref: document.obj for document in manifest.documents}
        self._applied: dict[ObjectRef, list[tuple[FixRequest, Object]]] = defaultdict(list)

    def add(self, request: FixRequest, patches: Sequence[Object]) -> None:
        for patch in patches:
            self._applied[ObjectRef.of(patch)].append((request, patch))

    def with_moved_ports(self, patches: Sequence[Object]) -> list[Object]:
        """Return the patches, with each port that an earlier patch changed replaced by its new number."""
        updated = []
        for patch in patches:
            moves = [request.patch.old_and_new_port for request, _ in self._applied[ObjectRef.of(patch)]]
            updated.append(_replace_ports(patch, dict(move for move in moves if move)))
        return updated

    def conflict_with(self, patches: Sequence[Object]) -> str:
        """Return why these patches conflict with the patches applied so far, or "" if there is no conflict."""
        for patch in patches:
            ref = ObjectRef.of(patch)
            for request, earlier in self._applied[ref]:
                order_matters = changed_fields(combine_patches([earlier, patch]), combine_patches([patch, earlier]))
                if order_matters and not request.patch.old_and_new_port:
                    return f"this patch would undo the fix for {request.rule_id}"
            (together,) = combine_patches([*(earlier for _, earlier in self._applied[ref]), patch])
            if name := webhook_disabled_by(together, self._objects.get(ref, {})):
                return (
                    f"combined with another fix, this patch would leave the webhook {name} with no namespace to match"
                )
        return ""


def _replace_ports(value: Any, new_ports: Mapping[int, int], parent: str = "", field: str = "") -> Any:
    if isinstance(value, dict):
        return {key: _replace_ports(item, new_ports, field, key) for key, item in value.items()}
    if isinstance(value, list):
        return [_replace_ports(item, new_ports, parent, field) for item in value]
    return new_ports.get(value, value) if (parent, field) in _PORT_FIELDS else value
