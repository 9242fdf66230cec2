"""Builds the part of a result that lists, for each of the user's installs, what hookrace substituted or left out."""

from collections import defaultdict
from collections.abc import Sequence

from hookrace.analysis.coverage import details_of_untried_tests, remarks
from hookrace.core import events
from hookrace.core.result import InstallReport, Outcome, typed_timeline
from hookrace.install.model import Install
from hookrace.runner.variants import Variant, notes_on_fixed_parameters

_SHARED_CLUSTER_NOTE = (
    "So that variants can share a cluster, hookrace adds a different prefix to each variant's namespaces, API "
    "groups and cluster-scoped names, and limits each variant's webhooks to that variant's objects. The report "
    "shows names without the prefix."
)


def install_reports(variants: Sequence[Variant], outcomes: Sequence[Outcome]) -> list[InstallReport]:
    """Return one report for each install that the variants ran on. The built-in sample webhook gets no report."""
    variants_of: dict[Install, list[Variant]] = defaultdict(list)
    outcomes_of: dict[Install, list[Outcome]] = defaultdict(list)
    for variant, outcome in zip(variants, outcomes, strict=True):
        if install := variant.loaded_install:
            variants_of[install].append(variant)
            outcomes_of[install].append(outcome)
    return [_report(install, variants_of[install], outcomes_of[install]) for install in variants_of]


def _report(install: Install, variants: Sequence[Variant], outcomes: Sequence[Outcome]) -> InstallReport:
    substitutions = list(install.plan.substitutions)
    notes = [*notes_on_fixed_parameters(variants), *install.notes, *remarks(outcomes)]
    notes += details_of_untried_tests(outcomes)
    if not all(variant.needs_own_cluster for variant in variants):
        substitutions.append(_SHARED_CLUSTER_NOTE)
    has_real_server = any(server.runs_real_image for server in install.servers)
    if has_real_server and any(variant.values.get("startup_delay") for variant in variants):
        substitutions.append("An init container delays the start of the real image by startup_delay.")
    if any(typed_timeline(outcome).first(events.AppWriteStarted) for outcome in outcomes):
        substitutions += install.test_app.substitutions
        notes += install.test_app.notes
    return InstallReport(name=variants[0].install_name, substitutions=substitutions, notes=notes)
