"""Writes values in the syntax of `helm --set`."""

import re
from collections.abc import Iterator, Mapping
from typing import Any

import yaml

# New values for a chart, keyed by their paths, such as {("webhook", "timeout"): 4}.
Assignments = dict[tuple[str, ...], Any]


def as_set_flags(assignments: Assignments) -> list[str]:
    """Return the argument of one --set for each scalar, such as `webhook.timeout=4`."""
    flags: list[str] = []
    for keys, value in assignments.items():
        flags += _flags_for(".".join(_escape(key, ".") for key in keys), value)
    return flags


def _flags_for(name: str, value: Any) -> Iterator[str]:
    if isinstance(value, Mapping):
        for key, inner in value.items():
            yield from _flags_for(f"{name}.{_escape(str(key), '.')}", inner)
    elif isinstance(value, list):
        for index, item in enumerate(value):
            yield from _flags_for(f"{name}[{index}]", item)
    elif isinstance(value, str):
        yield f"{name}={_escape(value, '{')}"
    else:
        yield f"{name}={yaml.safe_dump(value).split()[0]}"


def _escape(text: str, special_character: str) -> str:
    return re.sub(rf"[\\,{special_character}]", r"\\\g<0>", text)
