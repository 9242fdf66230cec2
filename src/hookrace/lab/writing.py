"""The verbs of a Lab that read and write objects."""

import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path

from hookrace import labels
from hookrace.cluster.api import Answer, Refused, UnknownKind
from hookrace.errors import InputError
from hookrace.kube import CONFIGURATION_KINDS, NAME_LABEL, Object, describe, dig, name_of, namespace_of
from hookrace.lab import toys
from hookrace.lab.rig import Rig

_DISCOVERY_SECONDS = 10


class Writing:
    def __init__(self, rig: Rig) -> None:
        self._rig = rig

    def load(self, path: str | Path, **values: str) -> list[Object]:
        """Read a manifest, filling in ${namespace}, ${webhook_namespace}, ${image}, ${id} and any values given."""
        return toys.load(self._rig, Path(path), **values)

    def apply(self, *objects: Object) -> None:
        """Apply each in turn. If a webhook refuses one, try again every second as GitOps tools do, on the record."""
        for obj in objects:
            mine = self._prepare(obj)
            self._until_admitted(partial(self._rig.api.apply, mine), mine)

    def get(self, obj: Object) -> Object | None:
        """The live object of that kind and name."""
        return self._rig.api.find(self._rig.owned(obj))

    def patch(self, obj: Object, changes: Object, *, subresource: str = "") -> None:
        """Merge changes into the live object, trying again like `apply`."""
        self._until_admitted(lambda: self._rig.api.patch(self._rig.owned(obj), changes, subresource=subresource), obj)

    def delete(self, *objects: Object) -> None:
        """Ask for each to be deleted, trying again like `apply`. `wait_until_gone` waits for it."""
        for obj in objects:
            self._rig.record("action", f"{describe(obj)} is deleted")
            self._until_admitted(partial(self._rig.api.delete, self._rig.owned(obj)), obj)

    def try_write(self, label: str, obj: Object, changes: Object | None = None, *, subresource: str = "") -> bool:
        """Create the object, or merge `changes` into it, once. The outcome's `writes` has it under the label."""
        mine, api = self._prepare(obj), self._rig.api
        try:
            answer = api.create(mine) if changes is None else api.patch(mine, changes, subresource=subresource)
            result, message = ("warn", _warnings(answer)) if answer.warnings else ("pass", "")
        except Refused as refusal:
            result, message = "fail", refusal.message
        text = f"{label}: {result}{f': {message}' if message else ''}"
        self._rig.record("write", text, bad=result == "fail", label=label, result=result, message=message)
        return result != "fail"

    def scale(self, deployment: Object, replicas: int) -> None:
        self._rig.record("action", f"{describe(deployment)} is scaled to {replicas}")
        self.patch(deployment, {"spec": {"replicas": replicas}}, subresource="scale")

    def restart(self, deployment: Object) -> None:
        """Begin a rolling restart, as `kubectl rollout restart` does."""
        self._rig.record("action", f"{describe(deployment)} begins a rolling restart")
        self.patch(deployment, {"spec": {"template": _touched()}})

    def refresh_mounts(self) -> None:
        """Make the kubelet renew the webhook pods' Secret files now, and not at its next sync in 60 to 90 s."""
        self._rig.record("action", "the webhook's pods are annotated, so that the kubelet refreshes their mounts")
        for pod in self._rig.recorder.every("Pod"):
            if self._rig.recorder.lane_of(pod) == "webhook":
                with suppress(Refused):  # it is gone, or its own webhook is in the way
                    self._rig.probe_api.patch(pod, _touched())

    def _prepare(self, obj: Object) -> Object:
        rig = self._rig
        rig.check()
        rig.start_clock("write")
        mine = self._owned_once_served(obj)
        if not rig.exclusive:
            _check_scope(mine, rig)
        if not namespace_of(mine):
            rig.cluster_objects[rig.api.path(mine)] = mine
        if dig(mine, "metadata", "finalizers"):
            rig.with_finalizers.append(mine)
        if mine["kind"] == "Namespace" and name_of(mine) not in rig.recorder.namespaces:
            rig.recorder.namespaces[name_of(mine)] = "workload"
        return mine

    def _owned_once_served(self, obj: Object) -> Object:
        """A kind appears a moment after its definition is written."""
        give_up = time.monotonic() + _DISCOVERY_SECONDS
        while True:
            try:
                return self._rig.owned(obj)
            except UnknownKind:
                if time.monotonic() > give_up:
                    raise
                self._rig.sleep(0.1)

    def _until_admitted(self, write: Callable[[], object], obj: Object) -> None:
        def admitted() -> bool:
            try:
                write()
            except Refused as refusal:
                if not refusal.by_webhook:
                    raise
                return False
            return True

        self._rig.wait(admitted, f"a write to {describe(obj)} to be admitted", poll=1)


def _check_scope(obj: Object, rig: Rig) -> None:
    """On a shared cluster a variant must stay in its own namespaces, and so must its webhooks."""
    advice = "or give the scenario a cluster of its own with exclusive=True"
    if namespace_of(obj) and namespace_of(obj) not in rig.recorder.namespaces:
        raise InputError(
            f"{describe(obj)} is in {namespace_of(obj)}. Use lab.namespace or lab.webhook_namespace, {advice}."
        )
    for webhook in dig(obj, "webhooks", default=[]) if obj["kind"] in CONFIGURATION_KINDS else []:
        selector = webhook["namespaceSelector"] = webhook.get("namespaceSelector") or {}
        if selector.get("matchLabels", {}).get(NAME_LABEL) not in rig.recorder.namespaces:
            selector["matchLabels"] = {**selector.get("matchLabels", {}), labels.LAB: rig.id}
        # A namespace selector does not hold back a rule for cluster-scoped objects, but our label does.
        for rule in webhook.get("rules", []):
            if rule.get("scope", "Namespaced") != "Namespaced":
                objects = webhook.setdefault("objectSelector", {})
                objects["matchLabels"] = {**objects.get("matchLabels", {}), labels.LAB: rig.id}
            rule.setdefault("scope", "Namespaced")


def _touched() -> Object:
    return {"metadata": {"annotations": {"hookrace.dev/touched": str(time.time())}}}


def _warnings(answer: Answer) -> str:
    return "; ".join(each.partition(" - ")[2].strip('"').replace('\\"', '"') for each in answer.warnings)
