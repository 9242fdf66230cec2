"""Merges what several situations found. The same steps serve one run's judgements and the stored findings of shards."""

from collections.abc import Callable, Iterable, Sequence
from typing import Protocol, TypeVar

from hookrace.checks.framework.problems import Problem
from hookrace.checks.framework.redundancy import SYMPTOMS_ACROSS_SITUATIONS
from hookrace.checks.registry import RULES
from hookrace.core.result import SEVERITIES, Severity, WebhookCoverage

# The key of the finding that nothing at all was tested ends in one of these, in this release and in the first.
_NOTHING_TESTED = ("nothing", "all")


class Keyed(Protocol):
    """What a Judgement and a stored Finding have in common."""

    @property
    def id(self) -> str: ...
    @property
    def key(self) -> str: ...
    @property
    def severity(self) -> Severity: ...
    @property
    def server(self) -> str: ...


K = TypeVar("K", bound=Keyed)


def merge_situations(
    findings: Sequence[K], coverage: Sequence[WebhookCoverage], explained_by: Callable[[K], Iterable[str]]
) -> list[K]:
    """Return the worst finding for each key, the worst first. Among equals, the earliest situation's is kept.

    A finding is left out if a call in another situation disproves it, or if its server has a finding under one of
    the rules that `explained_by` returns for it.
    """
    standing_keys = set(keys_not_disproved([finding.key for finding in findings], coverage))
    standing = [finding for finding in findings if finding.key in standing_keys]
    worst: dict[str, K] = {}
    for finding in sorted(standing, key=lambda finding: -SEVERITIES.index(finding.severity)):
        worst.setdefault(finding.key, finding)
    reported = {(finding.id, finding.server) for finding in standing}
    return [
        finding
        for finding in worst.values()
        if not any((rule_id, finding.server) in reported for rule_id in explained_by(finding))
    ]


def rules_that_explain(problem: Problem) -> list[str]:
    """Return the ids of the rules that make the problem redundant if they report its server in any situation."""
    symptoms = SYMPTOMS_ACROSS_SITUATIONS.intersection(problem.symptoms)
    return [rule.id for rule in RULES.values() if symptoms.intersection(rule.makes_redundant)] if symptoms else []


def keys_not_disproved(keys: Sequence[str], coverage: Sequence[WebhookCoverage]) -> list[str]:
    """Leave out the keys that stand for "this webhook was never called", where some situation did see a call."""
    if not keys:
        return []
    called = {webhook.key for webhook in coverage if webhook.exercised}
    disproved_details = {*called, *_NOTHING_TESTED} if called else set()

    def is_disproved(key: str) -> bool:
        rule, detail = RULES.get(rule_id_in(key)), key.rpartition(":")[2]
        return rule is not None and rule.disproved_by_a_call and detail in disproved_details

    return [key for key in keys if not is_disproved(key)]


def rule_id_in(key: str) -> str:
    return key.partition(":")[0]
