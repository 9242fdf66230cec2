"""The finding `matches-nothing`."""

from collections.abc import Iterator

from hookrace.checks.findings import common_patches
from hookrace.checks.findings.common_patches import Fix
from hookrace.checks.findings.evidence import Case, key_of
from hookrace.checks.findings.meaning import Meaning
from hookrace.checks.findings.rules.not_exercised import about_one
from hookrace.core.kube import Object
from hookrace.core.result import Finding
from hookrace.install.files import Files
from hookrace.manifests.strategic_merge import patch_for_webhook

MEANING = Meaning(
    "",
    "No request can match the webhook's rules and selectors, so it is never called.",
    "It has no rules, they name a version or a resource that is not served, or a selector contradicts itself.",
    "Correct its rules or its selector, or remove the webhook.",
)
_NOW_CALLED = "Requests now go to it, so it can deny them, or fail them while it is down."


def in_the_input(case: Case, files: Files) -> Iterator[Finding]:
    foreseen = files.without_overrides.probes.unreachable
    by_cause: dict[tuple[str, str], list[Finding]] = {}
    patches: dict[tuple[str, str], list[Object]] = {}
    for webhook in (each for each in case.webhooks if each.key in foreseen):
        why, fix, matches_nothing, rules = foreseen[webhook.key]
        if matches_nothing:
            summary = f"No request can match it, so it is never called: {why}."
            finding = about_one(case, "matches-nothing", webhook, summary, fix)
            by_cause.setdefault((finding.server, why), []).append(finding)
            patches.setdefault((finding.server, why), []).extend(
                [patch_for_webhook(webhook, {"rules": rules})] if rules else []
            )
    for cause, (first, *others) in by_cause.items():
        first.webhooks = list(dict.fromkeys(each.webhook for each in (first, *others)))
        first.earlier_keys += [key for each in others for key in (key_of(each, each.key), *each.earlier_keys)]
        first.earlier_keys = list(dict.fromkeys(first.earlier_keys))
        why_none = "" if patches[cause] else "only you know what it is meant to match"
        yield common_patches.with_fix(case, first, Fix(patches[cause], _NOW_CALLED, why_none))
