"""A stand-in for AKS's admissions enforcer, which keeps webhooks away from the namespaces that AKS manages."""

import copy
from contextlib import suppress

from hookrace.cluster.api import Refused
from hookrace.kube import CONFIGURATION_KINDS, Object, annotations_of, dig, labels_of
from hookrace.lab.rig import Rig

MANAGER = "admissionsenforcer"
OPT_OUT = "admissions.enforcer/disabled"
REACTION_SECONDS = 0.1
_EXPRESSIONS = [
    {"key": "control-plane", "operator": "NotIn", "values": ["true"]},
    {"key": "kubernetes.azure.com/managedby", "operator": "NotIn", "values": ["aks"]},
]


def is_opted_out(configuration: Object) -> bool:
    return "true" in (labels_of(configuration).get(OPT_OUT), annotations_of(configuration).get(OPT_OUT))


def is_satisfied(configuration: Object) -> bool:
    return is_opted_out(configuration) or not any(map(_missing, dig(configuration, "webhooks", default=[])))


def _missing(webhook: Object) -> list[Object]:
    present = dig(webhook, "namespaceSelector", "matchExpressions", default=[])
    return [each for each in _EXPRESSIONS if each not in present]


class Enforcer:
    def __init__(self, rig: Rig) -> None:
        self._rig, self._writes = rig, 0

    def reconcile(self) -> None:
        for live in self._rig.recorder.every(*CONFIGURATION_KINDS):
            if not is_satisfied(live):
                changed = copy.deepcopy(live)
                for webhook in changed["webhooks"]:
                    added = _missing(webhook)[:: -1 if self._writes % 2 else 1]  # the real order varies too
                    webhook.setdefault("namespaceSelector", {}).setdefault("matchExpressions", []).extend(added)
                with suppress(Refused):  # someone wrote first; their write brings us back here
                    self._rig.api.update(changed, manager=MANAGER)
                    self._writes += 1
