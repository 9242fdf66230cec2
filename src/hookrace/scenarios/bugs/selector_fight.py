"""KubeVirt's CDI operator and AKS's admissions enforcer kept undoing each other's namespaceSelector."""

import copy
import time

from hookrace import Choice, Lab, Object, Seconds, scenario

_MANAGER = "toy-operator"
_REACTION_SECONDS = 0.1


class ToyOperator:
    """An operator that keeps writing its own namespaceSelector into a webhook configuration."""

    def __init__(self, lab: Lab, desired: Object, design: str) -> None:
        self._lab, self._desired, self._design = lab, desired, design
        self._applied_to: Object | None = None
        self._next_apply = 0.0

    def is_satisfied(self, live: Object) -> bool:
        if self._design == "server-side-apply":
            return bool(self._applied_to == live["webhooks"])
        return bool(live["webhooks"][0]["namespaceSelector"] == self._wanted_selector(live))

    def reconcile(self) -> None:
        live = self._lab.get(self._desired)
        if live is None or self.is_satisfied(live):
            return
        # A stale write is tried again after the next change, and a conflict is in the audit log.
        if self._design != "server-side-apply":
            changed = copy.deepcopy(live)
            changed["webhooks"][0]["namespaceSelector"] = self._wanted_selector(live)
            self._lab.write_as(_MANAGER, changed, update=True)
        elif time.monotonic() >= self._next_apply:
            self._next_apply = time.monotonic() + 1
            if applied := self._lab.write_as(_MANAGER, self._desired).obj:
                self._applied_to = applied["webhooks"]

    def _wanted_selector(self, live: Object) -> Object:
        source = live if self._design == "keep-live-selector" else self._desired
        selector: Object = source["webhooks"][0]["namespaceSelector"]
        return selector


@scenario(
    "selector-fight",
    design=Choice("overwrite", "opt-out", "keep-live-selector", "server-side-apply"),
    opt_out_by=Choice("label", "annotation", default="label"),
    settle_deadline=Seconds(15, jitter=False),
)
def selector_fight(lab: Lab, design: str, opt_out_by: str, settle_deadline: float) -> None:
    """An operator and a stand-in for AKS's enforcer both want to own a webhook's namespaceSelector."""
    webhook = lab.webhook()
    if design == "opt-out":
        webhook.configuration["metadata"].setdefault(f"{opt_out_by}s", {})["admissions.enforcer/disabled"] = "true"
    lab.install(webhook.objects)
    lab.install(lab.workload(), "cert-first")
    operator = ToyOperator(lab, webhook.configuration, design)
    lab.start_controller(operator.reconcile, pause=_REACTION_SECONDS)
    enforcer = lab.start_enforcer()

    def both_satisfied() -> bool:
        live = lab.get(webhook.configuration)
        return bool(live and operator.is_satisfied(live) and enforcer.is_satisfied(live))

    lab.set_deadline(settle_deadline, from_now=True)
    lab.wait_until(both_satisfied, "the operator and the enforcer to agree")
