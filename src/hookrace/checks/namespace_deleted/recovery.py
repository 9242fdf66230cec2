"""The kubectl commands that get a cluster out of the state that a deleted namespace leaves."""

import shlex
from collections.abc import Iterable, Sequence

from hookrace.checks.namespace_deleted.events import FinalizersStuck
from hookrace.manifests.manifest import Webhook

_NO_CONVERSION = '{"spec":{"conversion":{"strategy":"None","webhook":null}}}'
_NO_FINALIZERS = '{"metadata":{"finalizers":null}}'


def recovery_advice(webhooks: Iterable[Webhook], stuck_objects: Sequence[FinalizersStuck] = ()) -> str:
    """Return a sentence with the commands that unregister the webhooks, and then free the stuck objects."""
    commands = [_unregister(webhook) for webhook in webhooks if webhook.failure_policy != "Ignore"]
    commands += map(_remove_finalizers, stuck_objects[:1])
    others = " Repeat the last command for each other object that has finalizers." if stuck_objects[1:] else ""
    listed = ", then ".join(f"`{command}`" for command in dict.fromkeys(commands))
    return f"To recover a cluster in this state, run {listed}.{others}"


def _unregister(webhook: Webhook) -> str:
    configuration = webhook.configuration.ref
    if webhook.is_conversion:
        return shlex.join(["kubectl", "patch", "crd", configuration.name, "--type=merge", "-p", _NO_CONVERSION])
    return shlex.join(["kubectl", "delete", configuration.kind.lower(), configuration.name])


def _remove_finalizers(stuck: FinalizersStuck) -> str:
    resource = f"{stuck.resource}.{stuck.group}".rstrip(".")
    scope = ["-n", stuck.namespace] if stuck.namespace else []
    return shlex.join(["kubectl", "patch", resource, stuck.ref.name, *scope, "--type=merge", "-p", _NO_FINALIZERS])
