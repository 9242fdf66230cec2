"""Applies a Renaming to probes, for a copy of an install that shares its cluster."""

from dataclasses import replace

from hookrace.install.probes.probe import Probe, ProbePlan
from hookrace.manifests.renaming import Renaming


def renamed_probes(plan: ProbePlan, renaming: Renaming) -> ProbePlan:
    return replace(
        plan,
        setup_objects=tuple(renaming.rename_object(obj) for obj in plan.setup_objects),
        probes=tuple(renamed_probe(probe, renaming) for probe in plan.probes),
        conversion_samples=tuple(renamed_probe(probe, renaming) for probe in plan.conversion_samples),
    )


def renamed_probe(probe: Probe, renaming: Renaming) -> Probe:
    alternatives = tuple(renaming.rename_object(obj) for obj in probe.alternative_objects)
    return replace(probe, obj=renaming.rename_object(probe.obj), alternative_objects=alternatives)
