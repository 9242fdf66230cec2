"""A webhook's matchConditions, as far as they can be judged without an API server."""

import re

from hookrace.kube import Object, name_of, namespace_of
from hookrace.subject.manifest import Webhook
from hookrace.subject.probes.expressions import ABSENT, PRESENT, Edit, holds, improve, score, suggested_edits
from hookrace.subject.probes.targets import Target

_ADMIN = {"username": "kubernetes-admin", "groups": ["kubeadm:cluster-admins", "system:authenticated"]}
_MAPS = (("metadata", "labels"), ("metadata", "annotations"))
_NAMES = (("metadata", "name"), ("metadata", "namespace"))


def condition_results(webhook: Webhook, target: Target, obj: Object) -> list[bool | None]:
    kind = target.kind
    request = {
        "operation": target.operation,
        "name": name_of(obj),
        "namespace": namespace_of(obj),
        "kind": {"group": kind.group, "version": target.version, "kind": kind.kind},
        "resource": {"group": kind.group, "version": target.version, "resource": kind.plural},
        "subResource": target.subresource,
        "userInfo": _ADMIN,
        "dryRun": True,
    }
    variables = {
        "request": request | {"requestKind": request["kind"], "requestResource": request["resource"]},
        "object": None if target.operation == "DELETE" else obj,
        "oldObject": None if target.operation == "CREATE" else obj,
    }
    return [holds(each["expression"], variables) for each in webhook.spec.get("matchConditions", [])]


def meet_conditions(webhook: Webhook, target: Target, obj: Object) -> Object:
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
                if new and isinstance(new, str) and path[1] in obj["metadata"]:
                    edits.append((path, new))
            elif dry and path[0] not in ("metadata", "kind", "apiVersion"):
                edits.append((path, new))
    return improve(obj, edits, lambda candidate: score(condition_results(webhook, target, candidate)))
