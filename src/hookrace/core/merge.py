"""Merges the results of shards, of profiles or of separate runs into one result."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from itertools import islice
from typing import TypeVar

from hookrace.core.errors import InputError
from hookrace.core.result import (
    SEVERITIES,
    VERDICTS,
    Check,
    DryRun,
    Environment,
    InstallReport,
    Result,
    Shard,
    Sweep,
    WebhookCoverage,
)

T = TypeVar("T")

_MAX_MISSING_SHARDS_LISTED = 256


def merge_results(results: Sequence[Result]) -> Result:
    """Return one result with all the variants and findings of `results`, which stay unchanged.

    A shard that is missing or given twice is named in `incomplete`.
    """
    _require_same_contents(results)
    shards, shard_problems = _one_copy_of_each_shard(results)
    parts = shards + [result for result in results if not result.shard]
    sweep, sweep_problems = _merge_sweeps([part.sweep for part in parts if part.sweep])
    earlier_problems = [problem for part in parts for problem in part.incomplete]
    seeds = {part.seed for part in parts}
    merged = Result(
        environment=_merge_environments([part.environment for part in parts]),
        wall_seconds=_wall_seconds(parts),
        incomplete=_unique([*earlier_problems, *shard_problems, *sweep_problems]),
        fail_on=_strictest_fail_on(parts),
        seed=seeds.pop() if len(seeds) == 1 else None,
        sweep=sweep,
        spans=[span for part in parts for span in part.spans],
        installs=_merge_install_reports([report for part in parts for report in part.installs]),
        check=_merge_checks([part.check for part in parts if part.check]),
    )
    _copy_variants_and_findings(parts, merged)
    return merged


def _copy_variants_and_findings(parts: Sequence[Result], merged: Result) -> None:
    """Add the variants and findings of all parts to `merged`.

    A variant whose id is already in use gets a suffix such as `~2`, and its findings are updated to refer to the new
    id.
    """
    used_ids: set[str] = set()
    for part in parts:
        new_ids: dict[str, str] = {}
        for outcome in part.variants:
            new_id, copy_number = outcome.id, 1
            while new_id in used_ids:
                copy_number += 1
                new_id = f"{outcome.id}~{copy_number}"
            used_ids.add(new_id)
            new_ids.setdefault(outcome.id, new_id)
            merged.variants.append(outcome.model_copy(update={"id": new_id}))
        for finding in part.findings:
            variant_id = new_ids.get(finding.variant, finding.variant)
            also_in = [new_ids.get(other_id, other_id) for other_id in finding.also_in]
            merged.findings.append(finding.model_copy(update={"variant": variant_id, "also_in": also_in}))


def _require_same_contents(results: Sequence[Result]) -> None:
    first_by_selection: dict[str, Shard] = {}
    for shard in [result.shard for result in results if result.shard]:
        first = first_by_selection.setdefault(shard.selection, shard)
        if first.contents != shard.contents:
            raise InputError(
                f"shard {first.index}/{first.count} and shard {shard.index}/{shard.count} tested different "
                "contents, or used different settings, so their results cannot be merged. Run the shards again "
                "on the same files."
            )


def _one_copy_of_each_shard(results: Sequence[Result]) -> tuple[list[Result], list[str]]:
    """Return the shards' results without duplicates, and a message for each missing or duplicate shard."""
    runs: dict[tuple[str, int], dict[int, list[Result]]] = defaultdict(lambda: defaultdict(list))
    for result in results:
        if result.shard:
            runs[result.shard.selection, result.shard.count][result.shard.index].append(result)
    shards, problems = [], []
    if len(runs) > 1:
        problems.append(f"the shards come from {len(runs)} runs that selected or split the variants differently")
    for (selection, total), copies_by_index in runs.items():
        which_run = f" (selection {selection})" if len(runs) > 1 else ""
        missing = (index for index in range(1, total + 1) if index not in copies_by_index)
        for index in islice(missing, _MAX_MISSING_SHARDS_LISTED):
            problems.append(f"shard {index}/{total} is missing{which_run}")
        for index, copies in sorted(copies_by_index.items()):
            # Keep the most complete copy. Counting two would narrow the confidence intervals without new evidence.
            shards.append(max(copies, key=lambda copy: (not copy.incomplete, len(copy.variants))))
            if len(copies) > 1:
                problems.append(f"shard {index}/{total} was given {len(copies)} times{which_run}; one copy was kept")
    return shards, problems


def _wall_seconds(parts: Sequence[Result]) -> float:
    """Return the total duration: the slowest part for shards, which run in parallel, and otherwise the sum."""
    seconds = [part.wall_seconds for part in parts]
    return max(seconds, default=0) if all(part.shard for part in parts) else sum(seconds)


def _merge_environments(environments: Sequence[Environment]) -> Environment:
    def join(names: Iterable[str]) -> str:
        return ", ".join(_unique(name for name in names if name))

    return Environment(
        kubernetes=join(environment.kubernetes for environment in environments),
        engine=join(environment.engine for environment in environments),
        node_image=join(environment.node_image for environment in environments),
        hookrace=join(environment.hookrace for environment in environments),
        aggregator_routing=all(environment.aggregator_routing for environment in environments),
    )


def _strictest_fail_on(parts: Sequence[Result]) -> str | None:
    """Return the strictest --fail-on threshold of the parts.

    If any part is a check, the merged result is judged by severity, so the verdict thresholds of scenario runs are
    ignored.
    """
    checks = [part for part in parts if part.check]
    thresholds = [part.fail_on for part in checks or parts if part.fail_on]
    scale = SEVERITIES if checks else VERDICTS
    for level in scale:
        if level in thresholds:
            return level
    return thresholds[0] if thresholds else None


def _merge_sweeps(sweeps: Sequence[Sweep]) -> tuple[Sweep | None, list[str]]:
    """Merge the sweeps that vary the same parameter as the first sweep. Also return a message for each other sweep."""
    if not sweeps:
        return None, []
    merged, problems = Sweep(parameter=sweeps[0].parameter), []
    for sweep in sweeps:
        if sweep.parameter != merged.parameter:
            problems.append(
                f"the verdict changes found by the sweep over {sweep.parameter} were left out: a result holds one "
                "swept parameter"
            )
            continue
        for edge in sweep.edges:
            if edge not in merged.edges:
                merged.edges.append(edge)
    return merged, problems


def _merge_install_reports(reports: Sequence[InstallReport]) -> list[InstallReport]:
    by_name: dict[str, InstallReport] = {}
    for report in reports:
        merged = by_name.setdefault(report.name, InstallReport(name=report.name))
        merged.substitutions = _unique([*merged.substitutions, *report.substitutions])
        merged.notes = _unique([*merged.notes, *report.notes])
    return list(by_name.values())


def _merge_checks(checks: Sequence[Check]) -> Check | None:
    if not checks:
        return None
    return Check(
        inputs=_unique(path for check in checks for path in check.inputs),
        situations=_unique(name for check in checks for name in check.situations),
        pass_messages={name: text for check in checks for name, text in check.pass_messages.items()},
        real_servers=_unique(name for check in checks for name in check.real_servers),
        stand_ins=_unique(name for check in checks for name in check.stand_ins),
        substitutions=_unique(text for check in checks for text in check.substitutions),
        webhooks=_merge_webhook_coverage(checks),
        notes=_unique(note for check in checks for note in check.notes),
        not_tried={target: reason for check in checks for target, reason in check.not_tried.items()},
        not_tried_details=_unique(text for check in checks for text in check.not_tried_details),
        left_out={name: reason for check in checks for name, reason in check.left_out.items()},
        dry_run=_merge_dry_runs([check.dry_run for check in checks]),
        accepted_keys=_unique(key for check in checks for key in check.accepted_keys),
        unmatched=_unique(key for check in checks for key in check.unmatched),
        diff="".join(_unique(check.diff for check in checks)),
        diff_folder=next((check.diff_folder for check in checks if check.diff), ""),
        kustomize_patch="".join(_unique(check.kustomize_patch for check in checks)),
    )


def _merge_dry_runs(dry_runs: Sequence[DryRun | None]) -> DryRun | None:
    """The merged check is a dry run only if every part is."""
    parts = [dry_run for dry_run in dry_runs if dry_run]
    if len(parts) < len(dry_runs):
        return None
    return DryRun(
        releases=_unique(line for part in parts for line in part.releases),
        webhooks=_unique(line for part in parts for line in part.webhooks),
    )


def _merge_webhook_coverage(checks: Sequence[Check]) -> list[WebhookCoverage]:
    """A webhook counts as exercised if any check exercised it."""
    by_title: dict[str, WebhookCoverage] = {}
    for check in checks:
        for webhook in check.webhooks:
            earlier = by_title.get(webhook.title)
            if earlier is None or not earlier.exercised:
                by_title[webhook.title] = webhook
    return list(by_title.values())


def _unique(items: Iterable[T]) -> list[T]:
    return list(dict.fromkeys(items))
