"""What a result says about each user's install that its variants ran on."""

from collections import defaultdict
from collections.abc import Sequence

from hookrace.analysis.coverage import remarks
from hookrace.core import events
from hookrace.core.result import InstallReport, Outcome
from hookrace.install.files import Files
from hookrace.runner.variants import Variant

_SHARING = (
    "So that variants can share a cluster, each has its own prefix on namespaces, API groups and "
    "cluster-scoped names, and its webhooks see only its own objects. The report leaves the prefix out."
)


def reports(variants: Sequence[Variant], outcomes: Sequence[Outcome]) -> list[InstallReport]:
    runs: dict[Files, list[tuple[Variant, Outcome]]] = defaultdict(list)
    for variant, outcome in zip(variants, outcomes, strict=True):
        if files := variant.subject.files:
            runs[files].append((variant, outcome))
    return [_report(files, *zip(*pairs, strict=True)) for files, pairs in runs.items()]


def _report(files: Files, variants: Sequence[Variant], outcomes: Sequence[Outcome]) -> InstallReport:
    install = files.without_overrides
    substitutions = list(install.plan.substitutions)
    notes = [*dict.fromkeys(note for each in variants for note in each.not_varied), *files.notes, *remarks(outcomes)]
    if not all(each.exclusive for each in variants):
        substitutions.append(_SHARING)
    if any(server.real for server in install.servers) and any(each.values.get("startup_delay") for each in variants):
        substitutions.append("An init container holds the real image back for the startup delay.")
    if any(event.kind == events.WorkloadStarted.kind for each in outcomes for event in each.timeline):
        substitutions += install.workload.substitutions
        notes += install.workload.notes
    return InstallReport(name=variants[0].install, substitutions=substitutions, notes=notes)
