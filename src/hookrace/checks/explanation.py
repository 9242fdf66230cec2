"""The explanation of a rule, which `hookrace explain`, SARIF's help and the reference pages all show."""

from collections.abc import Iterator
from typing import NamedTuple

from hookrace.checks.framework.rules import Rule


class Section(NamedTuple):
    """One titled paragraph of plain text."""

    title: str
    text: str


def explanation_sections(rule: Rule) -> Iterator[Section]:
    """Yield what the rule's finding means, how hookrace detects the finding, and how to fix it."""
    yield Section("What it means", rule.description)
    yield Section("How it is detected", f"{rule.how_detected} {_where_detected(rule)}")
    yield Section("How to fix it", rule.how_to_fix)


def _where_detected(rule: Rule) -> str:
    if not rule.situations:
        return "Any situation can report this finding."
    *others, last = rule.situations
    if not others:
        return f"The {last} situation reports this finding."
    return f"The {', '.join(others)} and {last} situations report this finding."
