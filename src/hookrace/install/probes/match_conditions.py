"""Evaluates a webhook's matchConditions without an API server, and adjusts a test request to satisfy them."""

import re

from hookrace.core.kube import Object, name_of, namespace_of
from hookrace.install.probes.expressions import (
    ABSENT,
    PRESENT,
    FieldEdit,
    apply_helpful_edits,
    holds,
    score,
    string_literals,
    suggested_edits,
)
from hookrace.install.probes.probe import UserInfo
from hookrace.install.probes.subresource_requests import UPDATE_PATCH, body_of
from hookrace.install.probes.targets import ProbeTarget
from hookrace.install.probes.users import ADMIN, user_named, usual_sender
from hookrace.manifests.manifest import Webhook

_METADATA_MAPS = (("metadata", "labels"), ("metadata", "annotations"))
_NAME_FIELDS = (("metadata", "name"), ("metadata", "namespace"))


def condition_results(webhook: Webhook, target: ProbeTarget, obj: Object, user: UserInfo) -> list[bool | None]:
    """Return the value of each matchCondition for the request, or None where it cannot be evaluated here."""
    expressions = _expressions(webhook)
    if not expressions:
        return []
    variables = _cel_variables(target, obj, user)
    return [holds(expression, variables) for expression in expressions]


def best_user_for(webhook: Webhook, target: ProbeTarget, obj: Object) -> UserInfo:
    """Return the user to impersonate: the usual sender, unless a user or group named in the conditions meets more."""
    literals = []
    for expression in _expressions(webhook):
        if "userInfo" in expression:
            literals += [text for text in string_literals(expression) if text and text.isascii() and text.isprintable()]
    candidates = [usual_sender(target, obj), ADMIN]
    for literal in literals:  # The literal may be a whole username, or an argument of startsWith or endsWith.
        candidates += [user_named(literal), user_named(f"{literal}probe"), user_named(f"probe{literal}")]
    candidates += [user_named("hookrace-probe", group) for group in literals]
    return max(candidates, key=lambda user: score(condition_results(webhook, target, obj, user)))


def edited_to_match(webhook: Webhook, target: ProbeTarget, obj: Object, user: UserInfo) -> Object:
    """Return the object after simple edits that make more of the matchConditions true."""
    edits = []
    for expression in _expressions(webhook):
        object_expression = re.sub(r"\brequest\.(namespace|name)\b", r"object.metadata.\1", expression)
        for suggestion in suggested_edits(object_expression.replace("oldObject", "object"), "object"):
            if edit := _safe_edit(suggestion, target, obj):
                edits.append(edit)
    return apply_helpful_edits(obj, edits, lambda edited: score(condition_results(webhook, target, edited, user)))


def _expressions(webhook: Webhook) -> list[str]:
    return [condition["expression"] for condition in webhook.spec.get("matchConditions", [])]


def _safe_edit(suggestion: FieldEdit, target: ProbeTarget, obj: Object) -> FieldEdit | None:
    """Return the suggested edit in a form that is safe to apply, or None if there is no such form.

    Every request except a plain CREATE needs its object to be really created first. That object must stay harmless, so
    only its metadata may be edited.
    """
    path, value = suggestion
    if path[:-1] in _METADATA_MAPS and value is not ABSENT:
        return FieldEdit(path, value if isinstance(value, str) else "true")
    if value is PRESENT or value is ABSENT:
        return None
    if path in _NAME_FIELDS:
        # For a Namespace, request.namespace is the object's own name.
        field = "name" if obj["kind"] == "Namespace" else path[1]
        is_usable = value and isinstance(value, str) and field in obj["metadata"]
        return FieldEdit(("metadata", field), value) if is_usable else None
    is_only_a_dry_run = target.operation == "CREATE" and not target.subresource
    return suggestion if is_only_a_dry_run and path[0] not in ("metadata", "kind", "apiVersion") else None


def _cel_variables(target: ProbeTarget, obj: Object, user: UserInfo) -> Object:
    """Return `request`, `object` and `oldObject` as the API server would set them."""
    kind, body = target.kind, body_of(obj, target.subresource)
    group, _, version = body["apiVersion"].rpartition("/")
    body_kind = {"group": group, "version": version, "kind": body["kind"]}
    resource = {"group": kind.group, "version": target.version, "resource": kind.plural}
    request = {
        "operation": target.operation,
        "name": name_of(obj),
        "namespace": name_of(obj) if kind.kind == "Namespace" else namespace_of(obj),
        "kind": body_kind,
        "requestKind": body_kind,
        "resource": resource,
        "requestResource": resource,
        "subResource": target.subresource,
        "requestSubResource": target.subresource,
        "userInfo": {"username": user.username, "groups": list(user.groups)},
        "dryRun": True,
    }
    new_body = body
    if (target.operation, target.subresource) == ("UPDATE", ""):
        annotations = body["metadata"].get("annotations", {}) | UPDATE_PATCH["metadata"]["annotations"]
        new_body = body | {"metadata": body["metadata"] | {"annotations": annotations}}
    return {
        "request": {field: value for field, value in request.items() if value},  # Empty fields are left out.
        "object": None if target.operation == "DELETE" else new_body,
        "oldObject": None if target.operation in ("CREATE", "CONNECT") else body,
    }
