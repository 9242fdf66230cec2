"""Applies a Renaming to probes, for a copy of an install that shares its cluster."""

from dataclasses import replace

from hookrace.install.probes.probe import Probe, ProbePlan
from hookrace.manifests.renaming import Renaming


def renamed_probes(plan: ProbePlan, renaming: Renaming) -> ProbePlan:
    return replace(
        plan,
        setup=tuple(renaming.obj(obj) for obj in plan.setup),
        probes=tuple(renamed_probe(probe, renaming) for probe in plan.probes),
        conversion_samples=tuple(renamed_probe(probe, renaming) for probe in plan.conversion_samples),
    )


def renamed_probe(probe: Probe, renaming: Renaming) -> Probe:
    alternatives = tuple(renaming.obj(obj) for obj in probe.alternatives)
    return replace(probe, obj=renaming.obj(probe.obj), alternatives=alternatives)
