"""Divides an object into its outline, which outline.yaml lists field by field, and the rest."""

import re
from collections.abc import Callable, Iterator, Sequence
from functools import cache
from importlib.resources import files
from typing import Any

import yaml

from hookrace.core.kube import Object, group_of

HIDDEN = "[redacted]"
# With an @ anywhere, what looks like the host may be a login.
_HOST = re.compile(r"https://([\w.:\[\]-]+)(?:/[^@]*)?\Z")


def outline_of(obj: Object, hide: Callable[[str], str]) -> Object:
    """`hide` takes private values out of the cluster's messages."""

    def shown(value: Any, rule: Any) -> Any:
        if rule == "all":
            return value
        if rule == "message":
            return hide(str(value))
        if isinstance(rule, dict) and isinstance(value, list):
            return [shown(each, rule) for each in value]
        if isinstance(rule, dict) and isinstance(value, dict):
            rules = {key: _rule_for(key, rule) for key in value}
            return {key: shown(value[key], each) for key, each in rules.items() if each not in (None, "skip")}
        return HIDDEN

    return dict(shown(obj, _rules_for(obj)))


def divided(obj: Object) -> tuple[list[str], list[str]]:
    """The texts of its outline, keys included, and its private values."""
    public: list[str] = []
    private: list[str] = []

    def visit(value: Any, rule: Any) -> None:
        if rule == "all":
            public.extend(texts_in(value, keys=True))
        elif isinstance(rule, dict) and isinstance(value, list):
            for each in value:
                visit(each, rule)
        elif isinstance(rule, dict) and isinstance(value, dict):
            for key, each in value.items():
                if (inner := _rule_for(key, rule)) is not None:
                    public.append(key)
                visit(each, inner)
        elif rule not in ("skip", "message"):
            private.extend(texts_in(value, keys=False))
            if rule == "url" and (host := _HOST.match(str(value))):
                public.append(host[1])

    visit(obj, _rules_for(obj))
    return public, private


def is_in_outline(obj: Object, path: Sequence[str | int]) -> bool:
    rule = _rules_for(obj)
    for key in (each for each in path if isinstance(each, str)):
        if isinstance(rule, dict):
            rule = _rule_for(key, rule)
    return rule in ("all", "skip")


def texts_in(value: Any, *, keys: bool) -> Iterator[str]:
    if isinstance(value, dict):
        yield from map(str, value) if keys else ()
        value = list(value.values())
    if isinstance(value, list):
        for each in value:
            yield from texts_in(each, keys=keys)
    elif value is not None:
        yield str(value)


def _rule_for(key: str, rules: Object) -> Any:
    return rules.get(key, rules.get("*"))


def _rules_for(obj: Object) -> Any:
    group = group_of(obj)
    is_known = "." not in group or group.endswith(".k8s.io") or group == "cert-manager.io"
    return _table()["object" if is_known else "identity"]


@cache
def _table() -> Any:
    return yaml.safe_load(files(__package__).joinpath("outline.yaml").read_text())
