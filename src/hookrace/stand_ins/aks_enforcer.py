"""A stand-in for AKS's admissions enforcer, which keeps webhooks away from the namespaces that AKS manages."""

import copy
from contextlib import suppress

from hookrace.cluster.api import Api, RequestRefused
from hookrace.core import labels
from hookrace.core.kube import CONFIGURATION_KINDS, Object, annotations_of, dig, labels_of
from hookrace.recording.recorder import Recorder

REACTION_SECONDS = 0.1
_OPT_OUT = "admissions.enforcer/disabled"
_ENFORCED_EXPRESSIONS = [
    {"key": "control-plane", "operator": "NotIn", "values": ["true"]},
    {"key": "kubernetes.azure.com/managedby", "operator": "NotIn", "values": ["aks"]},
]


class Enforcer:
    """Lets a scenario query the running enforcer. The enforcer runs until the scenario ends."""

    def __init__(self, recorder: Recorder) -> None:
        self._recorder = recorder

    def is_satisfied(self, configuration: Object | None = None) -> bool:
        """Return True if the given webhook configuration (by default, every one in the lab) needs no further edit."""
        configurations = [configuration] if configuration else self._recorder.objects_of_kind(*CONFIGURATION_KINDS)
        return not any(_needs_an_edit(configuration) for configuration in configurations)


class SelectorEditor:
    """The enforcer's controller. It adds AKS's expressions to the namespaceSelector of every webhook."""

    def __init__(self, api: Api, recorder: Recorder) -> None:
        self._api = api
        self._recorder = recorder
        self._edits = 0

    def reconcile(self) -> None:
        for live in self._recorder.objects_of_kind(*CONFIGURATION_KINDS):
            if not _needs_an_edit(live):
                continue
            edited = copy.deepcopy(live)
            for webhook in edited["webhooks"]:
                expressions = _missing_expressions(webhook)
                if self._edits % 2:  # The real enforcer's order varies too.
                    expressions.reverse()
                webhook.setdefault("namespaceSelector", {}).setdefault("matchExpressions", []).extend(expressions)
            with suppress(RequestRefused):  # After a conflict, the other write triggers the next reconcile.
                self._api.update(edited, manager=labels.ENFORCER_FIELD_MANAGER)
                self._edits += 1


def _needs_an_edit(configuration: Object) -> bool:
    if "true" in (labels_of(configuration).get(_OPT_OUT), annotations_of(configuration).get(_OPT_OUT)):
        return False
    return any(_missing_expressions(webhook) for webhook in dig(configuration, "webhooks", default=[]))


def _missing_expressions(webhook: Object) -> list[Object]:
    present = dig(webhook, "namespaceSelector", "matchExpressions", default=[])
    return [expression for expression in _ENFORCED_EXPRESSIONS if expression not in present]
