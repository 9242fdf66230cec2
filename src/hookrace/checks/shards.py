"""Splits a check's situations over several machines, and merges the results into what one run would have given."""

from collections.abc import Sequence

from hookrace.checks.acceptance import unmatched_keys
from hookrace.checks.merging import keys_not_disproved, merge_situations, merged_into
from hookrace.checks.profiles import merge_equal_findings, other_variants
from hookrace.checks.registry import SITUATIONS
from hookrace.checks.situation_variants import CHECK_RUN
from hookrace.core.merge import merge_results
from hookrace.core.result import Check, Finding, Outcome, Result, Shard, by_severity
from hookrace.fixes.kustomize_patch import as_kustomize_patch
from hookrace.fixes.text.git_patch import changed_file_names
from hookrace.manifests.strategic_merge import parts_of
from hookrace.runner.variants import Variant, shard

_ONLY_IN_ITS_SHARD = (
    "Several shards change the same file, so this fix is only in the fixes.diff of the shard that reported the finding."
)


def variants_of_shard(
    variants: Sequence[Variant], position: tuple[int, int] | None, settings: object = None
) -> tuple[list[Variant], Shard | None]:
    """Return the variants that one shard runs, and that shard's description. Without `position`, return all variants.

    `position` is the shard's number and the number of shards. Only shards with equal `settings` can be merged later.
    """
    if position is None:
        return list(variants), None
    index, count = position
    to_run, description = shard([variant for variant in variants if not variant.skip_reason], index, count, settings)
    ids = {variant.id for variant in to_run}
    # The first shard reports all skipped variants. If they were spread out, a shard could get nothing but skipped
    # variants, and would report that it tested nothing.
    return [variant for variant in variants if variant.id in ids or (variant.skip_reason and index == 1)], description


def merge_shards(results: Sequence[Result]) -> Result:
    """Merge results. If they are the shards of one check, the merged findings are the same as in an unsharded run."""
    merged = merge_results(results)
    if not merged.check or not all(result.shard and result.check for result in results):
        return merged
    merged.variants.sort(key=_position_in_a_whole_run)
    merged.findings = _merge_findings(merged, merged.check)
    merged.check.unmatched = unmatched_keys(merged.check.accepted_keys, merged)
    _merge_fixes(merged, merged.check, {result.check.diff for result in results if result.check})
    return merged


def _position_in_a_whole_run(outcome: Outcome) -> tuple[bool, int]:
    names, name = list(SITUATIONS), str(outcome.params.get("situation"))
    return outcome.scenario != CHECK_RUN, names.index(name) if name in names else len(names)


def _merge_findings(merged: Result, check: Check) -> list[Finding]:
    positions = {outcome.id: position for position, outcome in enumerate(merged.variants)}
    in_order = sorted(merged.findings, key=lambda finding: positions.get(finding.variant, 0))
    profiles = dict.fromkeys(str(outcome.params.get("profile", "")) for outcome in merged.variants)
    findings = []
    for profile in profiles or [""]:
        coverage = [webhook for webhook in check.webhooks if webhook.profile == profile]
        in_profile = [finding for finding in in_order if profile in (finding.profiles or [""])]
        for finding in by_severity(merge_situations(in_profile, coverage, _explained_by)):
            earlier_keys = keys_not_disproved(finding.earlier_keys, coverage)
            update = {"profiles": [profile] if profile else [], "earlier_keys": earlier_keys}
            update["also_in"] = other_variants([finding, *merged_into(finding, in_profile, _explained_by)])
            findings.append(finding.model_copy(update=update))
    return merge_equal_findings(findings)


def _explained_by(finding: Finding) -> list[str]:
    return finding.repeats


def _merge_fixes(merged: Result, check: Check, shard_diffs: set[str]) -> None:
    """Fall back to a kustomize patch if two shards change the same file.

    The two diffs may not apply one after the other, and a combined diff cannot be made without the original file.
    """
    changed_files = [name for diff in shard_diffs for name in changed_file_names(diff)]
    has_overlap = len(changed_files) > len(set(changed_files))
    if has_overlap or check.kustomize_patch:
        to_fix = [finding for finding in merged.findings if finding.accepted is None and finding.proved is not False]
        check.kustomize_patch = as_kustomize_patch([patch for finding in to_fix for patch in parts_of(finding.patch)])
    if has_overlap:
        check.diff = check.diff_folder = ""
        merged.findings = [_without_its_diff(finding) for finding in merged.findings]


def _without_its_diff(finding: Finding) -> Finding:
    if not finding.changed_files:
        return finding
    return finding.model_copy(update={"changed_files": [], "change": _ONLY_IN_ITS_SHARD})
