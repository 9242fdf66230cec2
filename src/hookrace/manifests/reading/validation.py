"""Everything that is wrong with one object, found before any cluster starts."""

import re
from collections.abc import Iterator
from typing import Any, NamedTuple

from pydantic import ValidationError

from hookrace.core.kube import CONFIGURATION_KINDS, Object, describe, dig, group_of, name_of, namespace_of
from hookrace.manifests.kinds import is_unserved, version_problem
from hookrace.manifests.reading.field_types import wrong_types
from hookrace.manifests.reading.parsed import FieldPath, path_text
from hookrace.manifests.reading.parsing import RENDER_ADVICE
from hookrace.manifests.reading.required_fields import SHAPES, Resource, Shape, WebhookEntry
from hookrace.privacy import is_in_outline

NAMESPACE_NAME = re.compile(r"[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?")
NAME_ADVICE = "Use lower-case letters, digits and hyphens."
_PLACEHOLDER = re.compile(r"\{\{|\{%|\$[{(A-Za-z]")
_EXPECTED = {"string_type": "a string", "list_type": "a list", "dict_type": "a mapping", "model_type": "a mapping"}


class Problem(NamedTuple):
    text: str
    path: FieldPath = ()


def identity_problem(value: Any) -> str | None:
    missing = " and ".join(key for key in ("apiVersion", "kind") if not isinstance(dig(value, key), str))
    if missing:
        return f"this is not a Kubernetes object: it lacks {missing}. Add that, or remove the document."
    return None


def is_configuration(obj: Object) -> bool:
    return obj["kind"] in CONFIGURATION_KINDS and group_of(obj) == "admissionregistration.k8s.io"


def object_problems(obj: Object) -> list[Problem]:
    """For an object that has an apiVersion and a kind."""
    if group_of(obj) == "kustomize.config.k8s.io":
        return [Problem("this is a kustomization. Pass its folder, or the output of `kustomize build`.")]
    may_be_served = is_unserved(obj["apiVersion"], obj["kind"])  # by a later Kubernetes, so the cluster decides
    if not may_be_served and (problem := version_problem(obj["apiVersion"], obj["kind"])):
        return [Problem(problem)]
    if problems := _field_problems(obj):
        return problems
    metadata = obj["metadata"]
    if not metadata.get("name") and not metadata.get("generateName"):
        return [Problem(f"this {obj['kind']} has no metadata.name. Give it one.")]
    images = [each.get("image", "") for each in _containers(obj)]
    problems = _templates(
        (),
        obj["apiVersion"],
        metadata.get("name"),
        metadata.get("namespace"),
        *metadata.get("labels", {}).values(),
        # Other placeholders for an image are common in released files, and the image is replaced anyway.
        *(image for image in images if "{{" in image),
    )
    return [*(problems or _name_problems(obj)), *_webhook_problems(obj)]


def _field_problems(obj: Object) -> list[Problem]:
    faults = {
        path: _wrong_type(expected, found, is_in_outline(obj, path)) for path, expected, found in wrong_types(obj)
    }
    mistyped = set(faults)
    parts: list[tuple[FieldPath, type[Shape], Any]] = [((), SHAPES.get((group_of(obj), obj["kind"]), Resource), obj)]
    if ("webhooks",) not in mistyped:
        parts += [(("webhooks", index), WebhookEntry, entry) for index, entry in enumerate(_entries(obj))]
    for start, shape, value in parts:
        for path, fault in _shape_faults(obj, shape, value, start):
            if not any(path[:length] in mistyped for length in range(len(path) + 1)):
                faults[path] = fault
    subject = f"{obj['kind']} {name_of(obj):.253}".strip()
    return [Problem(f"{subject}: {path_text(path)} {fault}", path) for path, fault in faults.items()]


def _name_problems(obj: Object) -> list[Problem]:
    if namespace_of(obj) and not NAMESPACE_NAME.fullmatch(namespace_of(obj)):
        return [Problem(f"{namespace_of(obj)!r:.80} is not a namespace's name. {NAME_ADVICE}")]
    # RBAC alone allows almost any name.
    if group_of(obj) != "rbac.authorization.k8s.io" and re.search(r"[^!-~]|[/%]", name_of(obj)):
        return [Problem(f"{name_of(obj)!r:.80} is not a valid name for this {obj['kind']}. {NAME_ADVICE}")]
    return []


def _webhook_problems(obj: Object) -> Iterator[Problem]:
    names = set()
    for index, entry in enumerate(_entries(obj)):
        path, name, service = ("webhooks", index), entry["name"], dig(entry, "clientConfig", "service")
        yield from _templates(path, name, dig(service, "name"), dig(service, "namespace"))
        if name in names:
            yield Problem(f"{describe(obj)} has two webhooks named {name}. Rename one.", path)
        names.add(name)


def _entries(obj: Object) -> list[Any]:
    return list(obj.get("webhooks", [])) if is_configuration(obj) else []


def _containers(obj: Object) -> list[Object]:
    if group_of(obj) == "apps" and ("apps", obj["kind"]) in SHAPES:
        return list(obj["spec"]["template"]["spec"]["containers"])
    return []


def _templates(path: FieldPath, *values: str | None) -> list[Problem]:
    found = next((value for value in values if value and _PLACEHOLDER.search(value)), None)
    return [Problem(f"this is an unrendered template: {found[:80]}. {RENDER_ADVICE}", path)] if found else []


def _shape_faults(obj: Object, shape: type[Shape], value: Any, start: FieldPath) -> Iterator[tuple[FieldPath, str]]:
    try:
        shape.model_validate(value)
    except ValidationError as error:
        for each in error.errors(include_url=False):
            path = (*start, *each["loc"])
            yield path, _worded(each["type"], each["msg"], each["input"], is_in_outline(obj, path))


def _worded(error_type: str, message: str, found: Any, may_quote: bool) -> str:
    if error_type == "missing":
        return "is missing. Add it."
    if error_type == "extra_forbidden":
        return "is not a field of a webhook. Check its spelling and indentation."
    if error_type in _EXPECTED:
        return _wrong_type(_EXPECTED[error_type], found, may_quote)
    if error_type == "value_error":
        return f"is not valid: {message.removeprefix('Value error, ')}."
    if isinstance(found, str) and _PLACEHOLDER.search(found):
        return f"is an unrendered template{f': {found[:80]}' if may_quote else ''}. {RENDER_ADVICE}"
    shown = "" if isinstance(found, dict | list) or not may_quote else f", not {found!r:.60}"
    return f"{message.removeprefix('Input ')}{shown}."


def _wrong_type(expected: str, found: Any, may_quote: bool) -> str:
    if isinstance(found, dict | list):
        return f"must be {expected}, not {'a list' if isinstance(found, list) else 'a mapping'}. Check its indentation."
    if isinstance(found, str) and _PLACEHOLDER.search(found):
        return f"is an unrendered template{f': {found[:80]}' if may_quote else ''}. {RENDER_ADVICE}"
    if expected in ("a list", "a mapping"):
        return f"must be {expected}. Check its indentation."
    if expected != "a string":
        return f"must be {expected}, not {found!r:.60}." if may_quote else f"must be {expected}."
    reading = str(found).lower() if may_quote or isinstance(found, bool) else "a number"
    return f"must be a string, but YAML reads it as {reading}. Put it in quotes."
