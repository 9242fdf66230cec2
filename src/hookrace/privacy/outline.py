"""Divides an object into its outline (the fields that are safe to publish) and its private values.

outline.yaml defines the outline field by field. A rule in that file is either a keyword such as `all`, or a mapping
from keys to rules.
"""

import re
from collections.abc import Callable, Iterator, Sequence
from functools import cache
from importlib.resources import files
from typing import Any, NamedTuple

import yaml

from hookrace.core.kube import Object, group_of

HIDDEN = "[redacted]"
# Does not match a URL that contains @, because the apparent host could then be part of the credentials.
_URL_HOST = re.compile(r"https://([\w.:\[\]-]+)(?:/[^@]*)?\Z")


class Texts(NamedTuple):
    """The strings of an object, divided into public and private strings."""

    public: list[str]  # the outline's keys and values
    private: list[str]


def outline_of(obj: Object, hide: Callable[[str], str]) -> Object:
    """Return the part of an object that may be published. `hide` redacts the status messages that the cluster wrote."""

    def published(value: Any, rule: Any) -> Any:
        if rule == "all":
            return value
        if rule == "message":
            return hide(str(value))
        if isinstance(rule, dict) and isinstance(value, list):
            return [published(item, rule) for item in value]
        if isinstance(rule, dict) and isinstance(value, dict):
            shown_keys = [key for key in value if _rule_for(key, rule) not in (None, "skip")]
            return {key: published(value[key], _rule_for(key, rule)) for key in shown_keys}
        return HIDDEN

    return dict(published(obj, _rules_for(obj)))


def public_and_private_texts(obj: Object) -> Texts:
    """Return the strings of an object, except those in fields whose rule is `skip` or `message`."""
    texts = Texts([], [])

    def visit(value: Any, rule: Any) -> None:
        if rule == "all":
            texts.public.extend(texts_in(value, keys=True))
        elif isinstance(rule, dict) and isinstance(value, list):
            for item in value:
                visit(item, rule)
        elif isinstance(rule, dict) and isinstance(value, dict):
            for key, item in value.items():
                item_rule = _rule_for(key, rule)
                if item_rule is not None:
                    texts.public.append(key)
                visit(item, item_rule)
        elif rule not in ("skip", "message"):
            texts.private.extend(texts_in(value, keys=False))
            host = _URL_HOST.match(str(value)) if rule == "url" else None
            if host:
                texts.public.append(host[1])

    visit(obj, _rules_for(obj))
    return texts


def is_in_outline(obj: Object, path: Sequence[str | int]) -> bool:
    """Return True if the value at this path of the object is not private."""
    rule = _rules_for(obj)
    for step in path:
        if isinstance(step, str) and isinstance(rule, dict):  # a list's items share the rule of the list
            rule = _rule_for(step, rule)
    return rule in ("all", "skip")


def texts_in(value: Any, *, keys: bool) -> Iterator[str]:
    """Yield every scalar inside a value as a string. With `keys`, also yield the keys of its mappings."""
    if isinstance(value, dict):
        if keys:
            yield from map(str, value)
        value = list(value.values())
    if isinstance(value, list):
        for item in value:
            yield from texts_in(item, keys=keys)
    elif value is not None:
        yield str(value)


def _rule_for(key: str, rules: Object) -> Any:
    return rules.get(key, rules.get("*"))


def _rules_for(obj: Object) -> Any:
    """Return the rules for an object.

    Any field of a custom kind may hold a secret, so only the apiVersion, kind and metadata rules apply to it.
    """
    group = group_of(obj)
    is_known_kind = "." not in group or group.endswith(".k8s.io") or group == "cert-manager.io"
    return _all_rules()["object" if is_known_kind else "identity"]


@cache
def _all_rules() -> Any:
    return yaml.safe_load(files(__package__).joinpath("outline.yaml").read_text())
