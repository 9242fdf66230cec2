"""Finds everything that is wrong with one object, before any cluster starts."""

import re
from collections.abc import Iterator
from typing import Any, NamedTuple

from pydantic import ValidationError
from pydantic_core import ErrorDetails

from hookrace.core.kube import CONFIGURATION_KINDS, Object, describe, dig, group_of, name_of, namespace_of
from hookrace.core.tree_diff import FieldPath
from hookrace.core.unknown_values import UNKNOWN_VALUE
from hookrace.manifests.kinds import is_unserved, version_problem
from hookrace.manifests.reading.field_types import wrong_types
from hookrace.manifests.reading.parsed import path_text
from hookrace.manifests.reading.parsing import RENDER_ADVICE
from hookrace.manifests.reading.required_fields import REQUIRED_FIELDS, ObjectFields
from hookrace.privacy import is_in_outline

NAMESPACE_NAME = re.compile(r"[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?")
NAME_ADVICE = "Use lower-case letters, digits and hyphens."
_INVALID_IN_A_NAME = re.compile(r"[^!-~]|[/%]")
_PLACEHOLDER = re.compile(r"\{\{|\{%|\$[{(A-Za-z]")
_TYPE_BY_PYDANTIC_ERROR = {
    "string_type": "a string",
    "list_type": "a list",
    "dict_type": "a mapping",
    "model_type": "a mapping",
}


class ObjectProblem(NamedTuple):
    """One thing that is wrong with an object, and the field whose line the message should give."""

    text: str
    path: FieldPath = ()


def identity_problem(value: Any) -> str | None:
    """Return why the value is not a Kubernetes object, or None if it has an apiVersion and a kind."""
    missing = " and ".join(field for field in ("apiVersion", "kind") if not isinstance(dig(value, field), str))
    if missing:
        return f"this is not a Kubernetes object: it lacks {missing}. Add {missing}, or remove the document."
    return None


def is_configuration(obj: Object) -> bool:
    """Return True for a MutatingWebhookConfiguration or a ValidatingWebhookConfiguration."""
    return obj["kind"] in CONFIGURATION_KINDS and group_of(obj) == "admissionregistration.k8s.io"


def object_problems(obj: Object, required: type[ObjectFields] | None = None) -> list[ObjectProblem]:
    """Return the problems of an object that has an apiVersion and a kind.

    `required` is the model of the fields that the object must have, for a kind that `REQUIRED_FIELDS` does not list.
    """
    api_version, kind = obj["apiVersion"], obj["kind"]
    if group_of(obj) == "kustomize.config.k8s.io":
        return [ObjectProblem("this is a kustomization. Pass its folder, or the output of `kustomize build`.")]
    # A later Kubernetes version may serve a kind that hookrace does not know, so the API server validates such kinds.
    if not is_unserved(api_version, kind) and (problem := version_problem(api_version, kind)):
        return [ObjectProblem(problem)]
    if problems := _field_problems(obj, required or REQUIRED_FIELDS.get((group_of(obj), kind), ObjectFields)):
        return problems
    return [*_name_problems(obj), *_webhook_problems(obj)]


def _field_problems(obj: Object, required: type[ObjectFields]) -> list[ObjectProblem]:
    """Return one problem for each field that is mistyped, missing, or has a value that is not allowed."""
    mistyped = {
        path: _wrong_type_text(expected, actual, is_in_outline(obj, path) or actual == UNKNOWN_VALUE)
        for path, expected, actual in wrong_types(obj)
    }
    messages_by_path = dict(mistyped)
    try:
        required.model_validate(obj)
    except ValidationError as error:
        for details in error.errors(include_url=False):
            path = details["loc"]
            is_already_reported = any(path[:length] in mistyped for length in range(len(path) + 1))
            if not is_already_reported:
                messages_by_path[path] = _invalid_value_text(details, is_in_outline(obj, path))
    title = f"{obj['kind']} {name_of(obj):.253}".strip()
    return [ObjectProblem(f"{title}: {path_text(path)} {message}", path) for path, message in messages_by_path.items()]


def _name_problems(obj: Object) -> list[ObjectProblem]:
    """Return the problem, if there is one, with the object's name, namespace, labels or images."""
    metadata = obj["metadata"]
    name, namespace = name_of(obj), namespace_of(obj)
    if not name and not metadata.get("generateName"):
        return [ObjectProblem(f"this {obj['kind']} has no metadata.name. Add a name.")]
    # For images, only `{{` counts as an unrendered template. Published manifests often have placeholders such as
    # ${IMAGE}, which do no harm because a stand-in container replaces an image that is not available.
    templated_images = [image for image in _images_of(obj) if "{{" in image]
    texts = [obj["apiVersion"], name, namespace, *metadata.get("labels", {}).values(), *templated_images]
    if problems := _unrendered_template_problems(texts, ()):
        return problems
    if namespace and not NAMESPACE_NAME.fullmatch(namespace):
        return [ObjectProblem(f"{namespace!r:.80} is not a valid namespace name. {NAME_ADVICE}")]
    # RBAC objects are exempt, because Kubernetes allows almost any character in their names.
    if group_of(obj) != "rbac.authorization.k8s.io" and _INVALID_IN_A_NAME.search(name):
        return [ObjectProblem(f"{name!r:.80} is not a valid name for this {obj['kind']}. {NAME_ADVICE}")]
    return []


def _webhook_problems(obj: Object) -> Iterator[ObjectProblem]:
    if not is_configuration(obj):
        return
    seen_names = set()
    for index, webhook in enumerate(obj.get("webhooks", [])):
        path, name = ("webhooks", index), webhook["name"]
        service = dig(webhook, "clientConfig", "service")
        yield from _unrendered_template_problems([name, dig(service, "name"), dig(service, "namespace")], path)
        if name in seen_names:
            yield ObjectProblem(f"{describe(obj)} has two webhooks named {name}. Rename one of the webhooks.", path)
        seen_names.add(name)


def _images_of(obj: Object) -> list[str]:
    if group_of(obj) != "apps" or ("apps", obj["kind"]) not in REQUIRED_FIELDS:
        return []
    return [container.get("image", "") for container in obj["spec"]["template"]["spec"]["containers"]]


def _unrendered_template_problems(texts: list[str | None], path: FieldPath) -> list[ObjectProblem]:
    for text in texts:
        if text and _PLACEHOLDER.search(text):
            return [ObjectProblem(f"this is an unrendered template: {text[:80]}. {RENDER_ADVICE}", path)]
    return []


# The functions below return the part of a message that follows the field's path. `may_quote` is False for a field
# whose value may be private.


def _invalid_value_text(error: ErrorDetails, may_quote: bool) -> str:
    error_type, message, actual = error["type"], error["msg"], error["input"]
    if error_type == "missing":
        return "is missing. Add it."
    if error_type == "extra_forbidden":
        return "is not a field of a webhook. Check its spelling and indentation."
    if error_type in _TYPE_BY_PYDANTIC_ERROR:
        return _wrong_type_text(_TYPE_BY_PYDANTIC_ERROR[error_type], actual, may_quote)
    if error_type == "value_error":
        return f"is not valid: {message.removeprefix('Value error, ')}."
    if isinstance(actual, str) and _PLACEHOLDER.search(actual):
        return _unrendered_template_text(actual, may_quote)
    requirement = message.removeprefix("Input ")
    if may_quote and not isinstance(actual, dict | list):
        return f"{requirement}, not {actual!r:.60}."
    return f"{requirement}."


def _wrong_type_text(expected: str, actual: Any, may_quote: bool) -> str:
    if isinstance(actual, dict | list):
        return (
            f"must be {expected}, not {'a list' if isinstance(actual, list) else 'a mapping'}. Check its indentation."
        )
    if isinstance(actual, str) and _PLACEHOLDER.search(actual):
        return _unrendered_template_text(actual, may_quote)
    if expected in ("a list", "a mapping"):
        return f"must be {expected}. Check its indentation."
    if expected != "a string":
        return f"must be {expected}, not {actual!r:.60}." if may_quote else f"must be {expected}."
    read_as = str(actual).lower() if may_quote or isinstance(actual, bool) else "a number"
    return f"must be a string, but YAML reads it as {read_as}. Put it in quotes."


def _unrendered_template_text(actual: str, may_quote: bool) -> str:
    quote = f": {actual[:80]}" if may_quote else ""
    return f"is an unrendered template{quote}. {RENDER_ADVICE}"
