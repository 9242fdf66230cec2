"""Merges the findings of several situations, either within one run or across the stored results of shards."""

from collections.abc import Callable, Iterable, Sequence
from typing import Protocol, TypeVar

from hookrace.checks.framework.judgement import Judgement
from hookrace.checks.framework.redundancy import SYMPTOMS_ACROSS_SITUATIONS
from hookrace.checks.registry import RULES
from hookrace.core.result import SEVERITIES, Severity, WebhookCoverage

# The key of the "nothing was tested" finding ends in one of these words. Older hookrace versions used "all".
_NOTHING_TESTED_KEY_DETAILS = ("nothing", "all")


class KeyedFinding(Protocol):
    """What a Judgement and a stored Finding have in common."""

    @property
    def id(self) -> str: ...
    @property
    def key(self) -> str: ...
    @property
    def severity(self) -> Severity: ...
    @property
    def server(self) -> str: ...


K = TypeVar("K", bound=KeyedFinding)


def merge_situations(
    findings: Sequence[K], coverage: Sequence[WebhookCoverage], explained_by: Callable[[K], Iterable[str]]
) -> list[K]:
    """Return the most severe finding for each key, most severe first. In a tie, the earliest situation wins.

    A finding is dropped in two cases. Either it says that a webhook was never called, and another situation did call
    that webhook. Or one of the rules that `explained_by` returns has reported the cause, for the same server.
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


def merged_into(kept: K, findings: Sequence[K], explained_by: Callable[[K], Iterable[str]]) -> list[K]:
    """Return the other findings that `merge_situations` dropped in favour of `kept`."""
    return [
        finding
        for finding in findings
        if finding is not kept
        and (finding.key == kept.key or (finding.server == kept.server and kept.id in explained_by(finding)))
    ]


def rules_that_explain(judgement: Judgement) -> list[str]:
    """Return the ids of the rules that make this finding redundant if they report the same server in any situation."""
    symptoms = SYMPTOMS_ACROSS_SITUATIONS.intersection(judgement.problem.symptoms)
    by_symptom = [rule.id for rule in RULES.values() if symptoms.intersection(rule.makes_redundant)]
    return [*by_symptom, *judgement.rule.redundant_with]


def keys_not_disproved(keys: Sequence[str], coverage: Sequence[WebhookCoverage]) -> list[str]:
    """Return the keys, except those that mean "this webhook was never called" when some situation did call it."""
    if not keys:
        return []
    called = {webhook.key for webhook in coverage if webhook.exercised}
    disproved_details = {*called, *_NOTHING_TESTED_KEY_DETAILS} if called else set()

    def is_disproved(key: str) -> bool:
        rule, detail = RULES.get(rule_id_in(key)), key.rpartition(":")[2]
        return rule is not None and rule.cancelled_if_webhook_called and detail in disproved_details

    return [key for key in keys if not is_disproved(key)]


def rule_id_in(key: str) -> str:
    return key.partition(":")[0]
