"""A stand-in for AKS's admissions enforcer, which keeps webhooks away from the namespaces that AKS manages."""

import copy
from contextlib import suppress

from hookrace.cluster.api import Refused
from hookrace.core import events, labels
from hookrace.core.kube import CONFIGURATION_KINDS, Object, annotations_of, dig, labels_of
from hookrace.driver.state import LabState

_OPT_OUT = "admissions.enforcer/disabled"
_REACTION_SECONDS = 0.1
_EXPRESSIONS = [
    {"key": "control-plane", "operator": "NotIn", "values": ["true"]},
    {"key": "kubernetes.azure.com/managedby", "operator": "NotIn", "values": ["aks"]},
]


def _is_opted_out(configuration: Object) -> bool:
    return "true" in (labels_of(configuration).get(_OPT_OUT), annotations_of(configuration).get(_OPT_OUT))


def _is_satisfied(configuration: Object) -> bool:
    return _is_opted_out(configuration) or not any(map(_missing, dig(configuration, "webhooks", default=[])))


def _missing(webhook: Object) -> list[Object]:
    present = dig(webhook, "namespaceSelector", "matchExpressions", default=[])
    return [each for each in _EXPRESSIONS if each not in present]


class Enforcer:
    """It runs until the variant ends."""

    def __init__(self, state: LabState) -> None:
        self._state, self._writes = state, 0
        state.record(events.Action(text="the stand-in for AKS's admissions enforcer starts"))
        state.control(self._reconcile, pause=_REACTION_SECONDS)

    def is_satisfied(self, configuration: Object | None = None) -> bool:
        """Whether it would leave this configuration alone or, given none, all of the variant's."""
        configurations = [configuration] if configuration else self._state.recorder.every(*CONFIGURATION_KINDS)
        return all(map(_is_satisfied, configurations))

    def _reconcile(self) -> None:
        for live in self._state.recorder.every(*CONFIGURATION_KINDS):
            if not _is_satisfied(live):
                changed = copy.deepcopy(live)
                for webhook in changed["webhooks"]:
                    added = _missing(webhook)[:: -1 if self._writes % 2 else 1]  # the real order varies too
                    webhook.setdefault("namespaceSelector", {}).setdefault("matchExpressions", []).extend(added)
                with suppress(Refused):  # someone wrote first; their write brings us back here
                    self._state.api.update(changed, manager=labels.ENFORCER)
                    self._writes += 1
