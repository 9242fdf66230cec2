"""Describes the order of an install as a list of phases.

Each phase lists the kinds of object to write, and a gate: the condition to wait for before the next phase starts.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from hookrace.core.kube import CONFIGURATION_KINDS, Object
from hookrace.core.result import Value
from hookrace.core.scenario_spec.parameters import Parameter

# "none": do not wait. "ready": the objects are ready. "in-force": the API server also uses the webhook configurations
# written so far. "mutating": a real call to the webhook has also succeeded.
GATES = ("none", "ready", "in-force", "mutating")
EVERYTHING_ELSE = "*"  # in a phase's kinds, matches every kind that no phase lists
CONFIGURATIONS = "Configuration"  # in a phase's kinds, matches both kinds of webhook configuration
AS_WRITTEN = "as-written"  # the ordering that writes the objects in the order of the files


@dataclass(frozen=True)
class Phase:
    """One step of an install: the kinds that it writes, and the gate (condition) to wait for before the next step."""

    kinds: Sequence[str]
    gate: str = "ready"
    name: str = field(default="", compare=False)

    def __post_init__(self) -> None:
        object.__setattr__(self, "kinds", (self.kinds,) if isinstance(self.kinds, str) else tuple(self.kinds))
        if self.gate not in GATES:
            raise ValueError(f"{self.gate!r} is not a gate. Accepted: {', '.join(GATES)}")

    def __str__(self) -> str:
        return f"{'+'.join(self.kinds)}:{self.gate}"

    def names(self, obj: Object) -> bool:
        """Return True if the object's kind is listed. The wildcard does not count."""
        return obj["kind"] in self.kinds or (CONFIGURATIONS in self.kinds and obj["kind"] in CONFIGURATION_KINDS)


Ordering = Sequence[Phase]


def split_into_phases(ordering: Ordering, objects: Sequence[Object]) -> list[tuple[Phase, list[Object]]]:
    """Return each phase with its objects. An empty phase is left out, unless its gate is "mutating"."""
    steps: list[tuple[Phase, list[Object]]] = [(phase, []) for phase in ordering]
    unlisted = next((members for phase, members in steps if EVERYTHING_ELSE in phase.kinds), steps[-1][1])
    for obj in objects:
        members = next((members for phase, members in steps if phase.names(obj)), unlisted)
        members.append(obj)
    return [(phase, members) for phase, members in steps if members or phase.gate == "mutating"]


def _operator_controller(certificate_phase: str) -> list[Phase]:
    """Return the 13 phases in which OLM's operator-controller applies objects, with Certificates in the given phase."""
    kinds = {
        "namespaces": "Namespace",
        "policies": "NetworkPolicy PodDisruptionBudget PriorityClass",
        "identity": "ServiceAccount",
        "configuration": "Secret ConfigMap",
        "storage": "PersistentVolume PersistentVolumeClaim StorageClass",
        "crds": "CustomResourceDefinition",
        "roles": "ClusterRole Role",
        "bindings": "ClusterRoleBinding RoleBinding",
        "infrastructure": "Service Issuer",
        "deploy": f"Deployment {EVERYTHING_ELSE}",
        "scaling": "VerticalPodAutoscaler",
        "publish": "PrometheusRule ServiceMonitor PodMonitor Ingress Route ConsoleYAMLSample ConsoleQuickStart "
        "ConsoleCLIDownload ConsoleLink ConsolePlugin",
        "admission": CONFIGURATIONS,
    }
    kinds[certificate_phase] += " Certificate"
    return [Phase(names.split(), "ready", phase) for phase, names in kinds.items()]


# For this phase, the installer waits for each configuration and each server to take effect before the next write.
FILE_ORDER = Phase(EVERYTHING_ELSE, "none", AS_WRITTEN)

ORDERINGS: Mapping[str, Ordering] = {
    "register-first": [Phase(CONFIGURATIONS, "in-force", "admission"), Phase(EVERYTHING_ELSE, "none", "rest")],
    "same-phase": _operator_controller("deploy"),
    "cert-first": _operator_controller("infrastructure"),
    "verified": [*_operator_controller("infrastructure"), Phase((), "mutating", "verify")],
    AS_WRITTEN: [FILE_ORDER],
}


class Orderings(Parameter):
    """A parameter whose values are install orderings: a built-in name, a list of phases, or phases written as text."""

    def __init__(self, *defaults: str | Ordering) -> None:
        self.defaults = tuple(map(self.parse, defaults or [name for name in ORDERINGS if name != AS_WRITTEN]))

    @property
    def accepted(self) -> str:
        example = "Issuer+Certificate:ready/*:ready/Configuration:mutating"
        return f"{', '.join(ORDERINGS)}, or phases such as {example} (gates: {', '.join(GATES)})"

    def parse(self, given: object) -> Value:
        text = "/".join(map(str, given)) if isinstance(given, list | tuple) else str(given).strip()
        if text.lower() in ORDERINGS:
            return text.lower()
        return "/".join(map(str, self.argument(text)))

    def argument(self, value: Value) -> Ordering:
        if value in ORDERINGS:
            return ORDERINGS[str(value)]
        return [_parse_phase(text) for text in str(value).split("/")]


def _parse_phase(text: str) -> Phase:
    kinds, gate = text.split(":")
    return Phase([kind for kind in kinds.split("+") if kind], gate)
