"""Reproduces a bug in which KubeVirt's CDI operator and AKS's admissions enforcer fought over a namespaceSelector."""

import copy
import time

from hookrace import Choice, Lab, Object, Seconds, scenario

_FIELD_MANAGER = "toy-operator"
_REACTION_SECONDS = 0.1  # the operator's pause between reconciles


class SampleOperator:
    """Simulates an operator that keeps writing its own namespaceSelector into a webhook configuration."""

    def __init__(self, lab: Lab, desired: Object, design: str) -> None:
        self._lab, self._desired, self._design = lab, desired, design
        self._webhooks_after_last_apply: Object | None = None
        self._next_apply_time = 0.0

    def is_satisfied(self, live: Object) -> bool:
        if self._design == "server-side-apply":
            return bool(self._webhooks_after_last_apply == live["webhooks"])
        return bool(live["webhooks"][0]["namespaceSelector"] == self._wanted_selector(live))

    def reconcile(self) -> None:
        live = self._lab.get(self._desired)
        if live is None or self.is_satisfied(live):
            return
        # Failed writes need no handling here. A write with a stale resourceVersion is retried at the next reconcile,
        # and the audit log records a field conflict.
        if self._design != "server-side-apply":
            changed = copy.deepcopy(live)
            changed["webhooks"][0]["namespaceSelector"] = self._wanted_selector(live)
            self._lab.write_as(_FIELD_MANAGER, changed, update=True)
        elif time.monotonic() >= self._next_apply_time:
            self._next_apply_time = time.monotonic() + 1
            if applied := self._lab.write_as(_FIELD_MANAGER, self._desired).obj:
                self._webhooks_after_last_apply = applied["webhooks"]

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
    """An operator and a simulation of AKS's admissions enforcer both try to own a webhook's namespaceSelector."""
    webhook = lab.webhook()
    if design == "opt-out":
        webhook.configuration["metadata"].setdefault(f"{opt_out_by}s", {})["admissions.enforcer/disabled"] = "true"
    lab.install(webhook.objects)
    lab.install(lab.workload(), "cert-first")
    operator = SampleOperator(lab, webhook.configuration, design)
    lab.start_controller(operator.reconcile, pause=_REACTION_SECONDS)
    enforcer = lab.start_enforcer()

    def both_satisfied() -> bool:
        live = lab.get(webhook.configuration)
        return bool(live and operator.is_satisfied(live) and enforcer.is_satisfied(live))

    lab.set_deadline(settle_deadline, from_now=True)
    lab.wait_until(both_satisfied, "the operator and the enforcer to agree")
