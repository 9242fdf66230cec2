"""Make Kubernetes admission webhook races happen on a real cluster. Only the names here are public."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from hookrace.assertions import assert_no_crashing_pods
    from hookrace.definition.ordering import Orderings, Phase
    from hookrace.definition.parameters import Choice, Seconds
    from hookrace.definition.scenario import scenario
    from hookrace.errors import HookraceError
    from hookrace.lab.lab import Lab
    from hookrace.result import Outcome, Result

__all__ = [
    "Choice",
    "HookraceError",
    "Lab",
    "Orderings",
    "Outcome",
    "Phase",
    "Result",
    "Seconds",
    "assert_no_crashing_pods",
    "scenario",
]

# Every pytest run imports this package for its plugin, so the rest loads on first use.
_HOMES = {
    "assertions": ("assert_no_crashing_pods",),
    "errors": ("HookraceError",),
    "lab.lab": ("Lab",),
    "result": ("Outcome", "Result"),
    "definition.scenario": ("scenario",),
    "definition.ordering": ("Orderings", "Phase"),
    "definition.parameters": ("Choice", "Seconds"),
}


def __getattr__(name: str) -> object:
    for module, names in _HOMES.items():
        if name in names:
            return getattr(import_module(f"hookrace.{module}"), name)
    raise AttributeError(f"module 'hookrace' has no attribute {name!r}")
