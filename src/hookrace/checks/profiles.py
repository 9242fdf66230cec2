"""Joins the results of a check's profiles into one result. A finding that several profiles share is shown once."""

from collections.abc import Sequence

from hookrace.core.merge import merge_results
from hookrace.core.result import Finding, Outcome, Result


def outcome_id_in_profile(outcome: Outcome, profile: str) -> str:
    """Return the outcome's id with the profile's name, which keeps the id unique in the joined result."""
    return f"{outcome.id}/profile:{profile}" if profile else outcome.id


def outcome_in_profile(outcome: Outcome, profile: str) -> Outcome:
    """Return a copy of the outcome whose id and parameters name its profile."""
    if not profile:
        return outcome
    params = {**outcome.params, "profile": profile}
    return outcome.model_copy(update={"id": outcome_id_in_profile(outcome, profile), "params": params})


def join_profiles(results: Sequence[Result]) -> Result:
    # Every profile ran the same shard. Clear `shard`, or else `merge_results` would reject the results as duplicates.
    joined = merge_results([result.model_copy(update={"shard": None}) for result in results])
    joined.findings = merge_equal_findings(joined.findings)
    if shards := [result.shard for result in results if result.shard]:
        selection, contents = (
            "+".join(shard.selection for shard in shards),
            "+".join(shard.contents for shard in shards),
        )
        joined.shard = shards[0].model_copy(update={"selection": selection, "contents": contents})
    return joined


def merge_equal_findings(findings: Sequence[Finding]) -> list[Finding]:
    """Merge equal findings across profiles, unless their severity, acceptance or threshold differs."""
    groups: dict[object, list[Finding]] = {}
    for finding in findings:
        groups.setdefault((finding.key, finding.severity, finding.accepted, finding.fail_on), []).append(finding)
    merged = []
    for group in groups.values():
        profiles = dict.fromkeys(profile for finding in group for profile in finding.profiles)
        merged.append(group[0].model_copy(update={"profiles": list(profiles), "also_in": other_variants(group)}))
    return merged


def other_variants(group: Sequence[Finding]) -> list[str]:
    """Return the `also_in` of the first finding, once the others have been merged into it."""
    showing = [finding.variant for finding in group if finding.evidence]
    showing += [variant for finding in group for variant in finding.also_in]
    return sorted(set(showing) - {group[0].variant})
