"""A webhook's matchConditions, as far as they can be judged without an API server."""

import re

from hookrace.core.kube import Object, name_of, namespace_of
from hookrace.install.probes import callers
from hookrace.install.probes.expressions import ABSENT, PRESENT, Edit, holds, improve, score, suggested_edits
from hookrace.install.probes.probe import Caller
from hookrace.install.probes.subresource_requests import TOUCH, body_of
from hookrace.install.probes.targets import Target
from hookrace.manifests.manifest import Webhook

_MAPS = (("metadata", "labels"), ("metadata", "annotations"))
_NAMES = (("metadata", "name"), ("metadata", "namespace"))
_TEXT = re.compile(r"'([^']+)'|" r'"([^"]+)"')


def condition_results(webhook: Webhook, target: Target, obj: Object, caller: Caller) -> list[bool | None]:
    if not (conditions := webhook.spec.get("matchConditions", [])):
        return []
    kind, sent = target.kind, body_of(obj, target.subresource)
    group, _, version = sent["apiVersion"].rpartition("/")
    request = {
        "operation": target.operation,
        "name": name_of(obj),
        "namespace": name_of(obj) if kind.kind == "Namespace" else namespace_of(obj),
        "kind": {"group": group, "version": version, "kind": sent["kind"]},
        "resource": {"group": kind.group, "version": target.version, "resource": kind.plural},
        "subResource": target.subresource,
        "requestSubResource": target.subresource,
        "userInfo": {"username": caller.username, "groups": list(caller.groups)},
        "dryRun": True,
    }
    request = {key: value for key, value in request.items() if value}  # the server leaves out what is empty
    changed = sent
    if (target.operation, target.subresource) == ("UPDATE", ""):
        annotations = sent["metadata"].get("annotations", {}) | TOUCH["metadata"]["annotations"]
        changed = sent | {"metadata": sent["metadata"] | {"annotations": annotations}}
    variables = {
        "request": request | {"requestKind": request["kind"], "requestResource": request["resource"]},
        "object": None if target.operation == "DELETE" else changed,
        "oldObject": None if target.operation in ("CREATE", "CONNECT") else sent,
    }
    return [holds(each["expression"], variables) for each in conditions]


def caller_for(webhook: Webhook, target: Target, obj: Object) -> Caller:
    """The request's real caller, or else a user whom the conditions name."""
    expressions = [each["expression"] for each in webhook.spec.get("matchConditions", [])]
    texts = [a or b for each in expressions if "userInfo" in each for a, b in _TEXT.findall(each)]
    texts = [each for each in texts if each.isascii() and each.isprintable()]
    names = [callers.named(form) for each in texts for form in (each, f"{each}probe", f"probe{each}")]
    members = [callers.named("hookrace-probe", each) for each in texts]
    candidates = [callers.real_caller(target, obj), callers.ADMIN, *names, *members]
    return max(candidates, key=lambda each: score(condition_results(webhook, target, obj, each)))


def meet_conditions(webhook: Webhook, target: Target, obj: Object, caller: Caller) -> Object:
    # An object that is really created must stay harmless, so only its metadata may change.
    dry = target.operation == "CREATE" and not target.subresource
    edits: list[Edit] = []
    for condition in webhook.spec.get("matchConditions", []):
        text = re.sub(r"\brequest\.(namespace|name)\b", r"object.metadata.\1", condition["expression"])
        for path, new in suggested_edits(text.replace("oldObject", "object"), "object"):
            if path[:-1] in _MAPS and new is not ABSENT:
                edits.append((path, new if isinstance(new, str) else "true"))
            elif new is PRESENT or new is ABSENT:
                continue
            elif path in _NAMES:
                field = "name" if obj["kind"] == "Namespace" else path[1]  # its request's namespace is itself
                if new and isinstance(new, str) and field in obj["metadata"]:
                    edits.append((("metadata", field), new))
            elif dry and path[0] not in ("metadata", "kind", "apiVersion"):
                edits.append((path, new))
    return improve(obj, edits, lambda candidate: score(condition_results(webhook, target, candidate, caller)))
