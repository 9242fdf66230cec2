"""Test Kubernetes admission webhooks for race conditions on a real cluster. Only the names in `__all__` are public."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from hookrace.core.config import Release
    from hookrace.core.errors import HookraceError
    from hookrace.core.kube import Object
    from hookrace.core.result import Event, Finding, Outcome, Result
    from hookrace.core.scenario_spec.install_orderings import Orderings, Phase
    from hookrace.core.scenario_spec.parameters import Choice, Seconds
    from hookrace.core.scenario_spec.scenario import Scenario, scenario
    from hookrace.driver.writer import Reply
    from hookrace.install.subject import Subject
    from hookrace.install.toy import ToyWebhook
    from hookrace.lab.installed import Installed
    from hookrace.lab.lab import Lab
    from hookrace.lab.nodes import Node
    from hookrace.lab.sidecar import ApiServerSidecar
    from hookrace.stand_ins.aks_enforcer import Enforcer
    from hookrace.stand_ins.pki import IssuedCertificate
    from hookrace.testing.assertions import assert_no_crashing_pods
    from hookrace.testing.shared_cluster import SharedCluster

__all__ = [
    "ApiServerSidecar",
    "Choice",
    "Enforcer",
    "Event",
    "Finding",
    "HookraceError",
    "Installed",
    "IssuedCertificate",
    "Lab",
    "Node",
    "Object",
    "Orderings",
    "Outcome",
    "Phase",
    "Release",
    "Reply",
    "Result",
    "Scenario",
    "Seconds",
    "SharedCluster",
    "Subject",
    "ToyWebhook",
    "assert_no_crashing_pods",
    "scenario",
]

# The module that defines each public name. Every pytest run imports this package for its plugin, so these modules are
# imported only on first use.
_NAMES_BY_MODULE = {
    "testing.assertions": ("assert_no_crashing_pods",),
    "core.scenario_spec.install_orderings": ("Orderings", "Phase"),
    "core.scenario_spec.parameters": ("Choice", "Seconds"),
    "core.scenario_spec.scenario": ("Scenario", "scenario"),
    "core.errors": ("HookraceError",),
    "core.kube": ("Object",),
    "stand_ins.aks_enforcer": ("Enforcer",),
    "lab.installed": ("Installed",),
    "lab.lab": ("Lab",),
    "lab.nodes": ("Node",),
    "stand_ins.pki": ("IssuedCertificate",),
    "lab.sidecar": ("ApiServerSidecar",),
    "driver.writer": ("Reply",),
    "core.result": ("Event", "Finding", "Outcome", "Result"),
    "core.config": ("Release",),
    "install.subject": ("Subject",),
    "install.toy": ("ToyWebhook",),
    "testing.shared_cluster": ("SharedCluster",),
}


def __getattr__(name: str) -> object:
    for module, names in _NAMES_BY_MODULE.items():
        if name in names:
            return getattr(import_module(f"hookrace.{module}"), name)
    raise AttributeError(f"module 'hookrace' has no attribute {name!r}")
