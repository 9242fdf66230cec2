"""Sends a mutated pod again, as a restore from backup, `kubectl debug --copy-to` and a reinvocation all do."""

from collections.abc import Iterator
from http import HTTPStatus

from hookrace import Lab
from hookrace.checks.mutation.sample_pods import admit
from hookrace.core.error_classifier import classify_error
from hookrace.core.events import TimelineEvent
from hookrace.core.kube import Object, namespace_of

_LISTS_OF_A_POD = ("initContainers", "containers", "volumes")
_LISTS_OF_A_CONTAINER = ("env", "envFrom", "args", "volumeMounts", "ports")


class PodMutatedAgain(TimelineEvent, kind="pod-mutated-again"):
    """Webhooks repeated their changes on the copy of a pod that they had already changed."""

    webhooks: list[str]  # the names of the webhooks that changed the copy
    longer_lists: list[str]  # the lists that grew, such as spec.volumes. Empty if the copy was rejected
    error: str = ""  # why the API server's validation rejected the copy


def send_a_copy(lab: Lab, admitted: Object, first_mutated_by: list[str], name: str) -> None:
    """Record an event if the webhooks' changes make the copy invalid, or add to its lists again."""
    reply, mutated_by = admit(lab, admitted, name)
    # The API server has just accepted this very spec, so only a further change can have made the copy invalid.
    if reply.code == HTTPStatus.UNPROCESSABLE_ENTITY and not classify_error(reply.message).denied:
        text = f"the copy of a mutated pod is mutated again, and is then invalid: {reply.message}"
        lab.record("pod-mutated-again", text, bad=True, webhooks=first_mutated_by, longer_lists=[], error=reply.message)
    elif not reply.obj:
        why = "the copy was rejected"
        text = f"hookrace did not test a second mutation of a pod, because {why}: {reply.message}"
        lab.record("not-tried", text, what=f"the copy of a mutated pod in {namespace_of(admitted)}", why=why)
    elif longer := sorted(set(_longer_lists(admitted["spec"], reply.obj["spec"]))):
        text = f"the copy of a mutated pod gets more items in {', '.join(longer)}"
        lab.record("pod-mutated-again", text, bad=True, webhooks=mutated_by, longer_lists=longer)


def _longer_lists(before: Object, after: Object) -> Iterator[str]:
    for field in _LISTS_OF_A_POD:
        if len(after.get(field, [])) > len(before.get(field, [])):
            yield f"spec.{field}"
    for kind in ("initContainers", "containers"):
        earlier = {container["name"]: container for container in before.get(kind, [])}
        for container in after.get(kind, []):
            for field in _LISTS_OF_A_CONTAINER:
                if len(container.get(field, [])) > len(earlier.get(container["name"], container).get(field, [])):
                    yield f"spec.{kind}[].{field}"
