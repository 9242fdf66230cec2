"""Everything that is wrong with one object, found before any cluster starts."""

import re
from collections.abc import Iterator
from typing import Any

from pydantic import ValidationError

from hookrace.kube import Object, dig, group_of, name_of, namespace_of
from hookrace.subject.reading.kinds import version_problem
from hookrace.subject.reading.parsing import RENDER_ADVICE
from hookrace.subject.reading.shapes import SHAPES, Resource, Shape, WebhookEntry

NAMESPACE_NAME = re.compile(r"[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?")
NAME_ADVICE = "Use lower-case letters, digits and hyphens."
_PLACEHOLDER = re.compile(r"\{\{|\{%|\$[{(A-Za-z]")


def identity_problem(value: Any) -> str | None:
    missing = " and ".join(key for key in ("apiVersion", "kind") if not isinstance(dig(value, key), str))
    if missing:
        return f"this is not a Kubernetes object: it lacks {missing}. Add that, or remove the document."
    return None


def object_problems(obj: Object) -> list[str]:
    if problem := identity_problem(obj):
        return [problem]
    api_version, kind = obj["apiVersion"], obj["kind"]
    if group_of(obj) == "kustomize.config.k8s.io":
        return ["this is a kustomization. Pass its folder, or the output of `kustomize build`."]
    if problem := version_problem(api_version, kind):
        return [problem]
    problems = _shape_problems(SHAPES.get((group_of(obj), kind), Resource), obj, f"{kind} {name_of(obj)}".strip())
    if problems:
        return problems
    metadata = obj["metadata"]
    if not metadata.get("name") and not metadata.get("generateName"):
        return [f"this {kind} has no metadata.name. Give it one."]
    images = [each.get("image", "") for each in _containers(obj)]
    problems = _templates(
        api_version,
        metadata.get("name"),
        metadata.get("namespace"),
        *metadata.get("labels", {}).values(),
        # Other placeholders for an image are common in released files, and the image is replaced anyway.
        *(image for image in images if "{{" in image),
    )
    return problems or _name_problems(obj)


def _name_problems(obj: Object) -> list[str]:
    if namespace_of(obj) and not NAMESPACE_NAME.fullmatch(namespace_of(obj)):
        return [f"{namespace_of(obj)!r:.80} is not a namespace's name. {NAME_ADVICE}"]
    # RBAC alone allows almost any name.
    if group_of(obj) != "rbac.authorization.k8s.io" and re.search(r"[^!-~]|[/%]", name_of(obj)):
        return [f"{name_of(obj)!r:.80} is not a valid name for this {obj['kind']}. {NAME_ADVICE}"]
    return []


def webhook_problems(entry: Any) -> list[str]:
    problems = _shape_problems(WebhookEntry, entry, f"webhook {dig(entry, 'name', default='')}".strip())
    service = dig(entry, "clientConfig", "service")
    return problems or _templates(entry["name"], dig(service, "name"), dig(service, "namespace"))


def _containers(obj: Object) -> list[Object]:
    return list(dig(obj, "spec", "template", "spec", "containers", default=[])) if group_of(obj) == "apps" else []


def _templates(*values: str | None) -> list[str]:
    found = next((value for value in values if value and _PLACEHOLDER.search(value)), None)
    return [f"this is an unrendered template: {found[:80]}. {RENDER_ADVICE}"] if found else []


def _shape_problems(shape: type[Shape], value: Any, subject: str) -> list[str]:
    try:
        shape.model_validate(value)
    except ValidationError as error:
        return [f"{subject}: {problem}" for problem in _worded(error)]
    return []


def _worded(error: ValidationError) -> Iterator[str]:
    for each in error.errors(include_url=False):
        path = "".join(f"[{part}]" if isinstance(part, int) else f".{part}" for part in each["loc"])[1:] or "it"
        found = each["input"]
        if each["type"] == "missing":
            yield f"{path} is missing. Add it."
        elif each["type"] == "extra_forbidden":
            yield f"{path} is not a field of a webhook. Check its spelling and indentation."
        elif isinstance(found, str) and _PLACEHOLDER.search(found):
            yield f"{path} is an unrendered template: {found[:80]}. {RENDER_ADVICE}"
        elif each["type"] == "string_type" and isinstance(found, int | float):
            yield f"{path} must be a string, but YAML reads it as {str(found).lower()}. Put it in quotes."
        elif each["type"] in ("model_type", "dict_type"):
            yield f"{path} must be a mapping. Check its indentation."
        elif each["type"] == "value_error":
            yield f"{path}: {each['msg'].removeprefix('Value error, ')}."
        else:
            shown = "" if isinstance(found, dict | list) else f", not {found!r:.60}"
            yield f"{path} {each['msg'].removeprefix('Input ')}{shown}."
