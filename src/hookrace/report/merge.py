"""Join the results of shards, or of separate runs, into one."""

from collections.abc import Iterable
from itertools import islice
from typing import TypeVar

from hookrace.core.errors import InputError
from hookrace.core.result import SEVERITIES, VERDICTS, Check, Environment, InstallReport, Result, Shard, Sweep

T = TypeVar("T")


def merge(results: list[Result]) -> Result:
    """The inputs are left unchanged. A shard that is missing or given twice is named in `incomplete`."""
    _require_the_same_contents(results)
    kept, problems = _account_for_shards(results)
    sweep, dropped = _sweep(kept)
    walls = [result.wall_seconds for result in kept]
    merged = Result(
        environment=_environment([result.environment for result in kept]),
        # Shards run side by side; separate runs may not have.
        wall_seconds=max(walls, default=0) if all(result.shard for result in kept) else sum(walls),
        incomplete=_unique([*(reason for result in kept for reason in result.incomplete), *problems, *dropped]),
        fail_on=_fail_on(kept),
        seed=seeds[0] if len(seeds := _unique(result.seed for result in kept)) == 1 else None,
        sweep=sweep,
        spans=[span for result in kept for span in result.spans],
        installs=_installs([each for result in kept for each in result.installs]),
        check=_check([result.check for result in kept if result.check]),
    )
    taken: set[str] = set()
    for result in kept:
        renamed: dict[str, str] = {}
        for outcome in result.variants:
            name, copy = outcome.id, 1
            while name in taken:
                copy += 1
                name = f"{outcome.id}~{copy}"
            taken.add(name)
            renamed.setdefault(outcome.id, name)
            merged.variants.append(outcome.model_copy(update={"id": name}))
        for finding in result.findings:
            variant = renamed.get(finding.variant, finding.variant)
            merged.findings.append(finding.model_copy(update={"variant": variant}))
    return merged


def _require_the_same_contents(results: list[Result]) -> None:
    first: dict[str, Shard] = {}
    for shard in (each.shard for each in results if each.shard):
        if (other := first.setdefault(shard.selection, shard)).contents != shard.contents:
            raise InputError(
                f"shard {other.index}/{other.count} and shard {shard.index}/{shard.count} tested different contents, "
                "or with different settings, so together they are no run. Run them again on the same files."
            )


def _account_for_shards(results: list[Result]) -> tuple[list[Result], list[str]]:
    runs: dict[tuple[str, int], dict[int, list[Result]]] = {}
    for result in results:
        if shard := result.shard:
            runs.setdefault((shard.selection, shard.count), {}).setdefault(shard.index, []).append(result)
    kept, problems = [], []
    if len(runs) > 1:
        problems.append(f"the shards come from {len(runs)} runs that selected or split the variants differently")
    for (selection, total), shards in runs.items():
        where = f" (selection {selection})" if len(runs) > 1 else ""
        missing = (index for index in range(1, total + 1) if index not in shards)
        problems += [f"shard {index}/{total} is missing{where}" for index in islice(missing, 256)]
        for index, copies in sorted(shards.items()):
            # Counting both copies would narrow the confidence intervals for nothing.
            kept.append(max(copies, key=lambda copy: (not copy.incomplete, len(copy.variants))))
            if len(copies) > 1:
                problems.append(f"shard {index}/{total} was given {len(copies)} times{where}; one copy was kept")
    return kept + [result for result in results if not result.shard], problems


def _unique(items: Iterable[T]) -> list[T]:
    kept: list[T] = []
    for item in items:
        if item not in kept:
            kept.append(item)
    return kept


def _environment(environments: list[Environment]) -> Environment:
    names = {
        field: ", ".join(_unique(name for item in environments if (name := getattr(item, field))))
        for field in ("kubernetes", "engine", "node_image", "hookrace")
    }
    return Environment(aggregator_routing=all(item.aggregator_routing for item in environments), **names)


def _fail_on(results: list[Result]) -> str | None:
    """The strictest. A merged check is judged by severity, so then only the checks have a say."""
    checks = [result for result in results if result.check]
    asked = [result.fail_on for result in checks or results if result.fail_on]
    return next((level for level in (SEVERITIES if checks else VERDICTS) if level in asked), next(iter(asked), None))


def _sweep(results: list[Result]) -> tuple[Sweep | None, list[str]]:
    sweeps = [result.sweep for result in results if result.sweep]
    if not sweeps:
        return None, []
    first = sweeps[0].parameter
    edges = _unique(edge for sweep in sweeps if sweep.parameter == first for edge in sweep.edges)
    return Sweep(parameter=first, edges=edges), [
        f"the edges of the sweep over {sweep.parameter} were left out: a result holds one swept parameter"
        for sweep in sweeps
        if sweep.parameter != first
    ]


def _installs(reports: list[InstallReport]) -> list[InstallReport]:
    return [
        InstallReport(
            name=name,
            substitutions=_unique(text for each in reports if each.name == name for text in each.substitutions),
            notes=_unique(note for each in reports if each.name == name for note in each.notes),
        )
        for name in _unique(each.name for each in reports)
    ]


def _check(checks: list[Check]) -> Check | None:
    if not checks:
        return None
    hooks = {hook.title: hook for check in checks for hook in check.webhooks}
    hooks |= {hook.title: hook for check in checks[::-1] for hook in check.webhooks if hook.exercised}
    return Check(
        inputs=_unique(name for check in checks for name in check.inputs),
        situations=_unique(name for check in checks for name in check.situations),
        stand_ins=_unique(name for check in checks for name in check.stand_ins),
        substitutions=_unique(text for check in checks for text in check.substitutions),
        webhooks=list(hooks.values()),
        notes=_unique(note for check in checks for note in check.notes),
        not_tried={what: why for check in checks for what, why in check.not_tried.items()},
        accepted_keys=_unique(key for check in checks for key in check.accepted_keys),
        unmatched=_unique(key for check in checks for key in check.unmatched),
        diff="".join(_unique(check.diff for check in checks)),
        diff_folder=next((check.diff_folder for check in checks if check.diff), ""),
        kustomize_patch="".join(_unique(check.kustomize_patch for check in checks)),
    )
