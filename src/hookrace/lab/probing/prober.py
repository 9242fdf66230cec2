"""Sends test requests (probes) to find out whether an install's webhooks currently answer."""

from collections.abc import Collection, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

from hookrace.core import events
from hookrace.core.error_classifier import classify_error
from hookrace.core.kube import namespace_of
from hookrace.driver.connection import Connection
from hookrace.install.model import Install
from hookrace.install.probes import Probe
from hookrace.lab.probing.probe_sender import ProbeResult, ProbeSender
from hookrace.lab.probing.webhook_status import WebhookStatus
from hookrace.recording.recorder import Recorder


class Prober:
    """Sends each probe once, without retrying. Methods identify a webhook by its `Webhook.key`."""

    def __init__(
        self, connection: Connection, recorder: Recorder, install: Install, sender: ProbeSender, status: WebhookStatus
    ) -> None:
        self._counted_api = connection.probe_api
        self._diagnostic_api = connection.diagnostic_api
        self._recorder = recorder
        self._install = install
        self._sender = sender
        self._status = status

    def error_of(self, probe: Probe) -> str:
        """Send the probe without counting it towards the verdict. Return its error, or an empty string."""
        return self._sender.result_of(probe, self._diagnostic_api, self._status.broken_names).error

    def may_recover(self, error: str) -> bool:
        """Return True if the error is a failed call to a webhook that is not known to be broken."""
        is_known = not self._status.broken_keys.isdisjoint(self._install.webhooks_named_in(error))
        return classify_error(error).call_failed and not is_known

    def call_fails(self, probe: Probe) -> bool:
        """Send the probe, and return True if a call to a webhook that should work fails."""
        return self.may_recover(self.error_of(probe))

    def all_answer(self, keys: Collection[str] | None = None) -> bool:
        """Return True if no confirmed probe's call fails. With `keys`, send only probes limited to those webhooks."""
        probes = self._status.covering_probes()
        if keys is not None:
            probes = [probe for probe in probes if set(probe.target_webhook_keys) <= set(keys)]
        return not any(map(self.call_fails, probes))

    def none_answers(self, keys: Collection[str]) -> bool:
        """Return True if a call fails for every confirmed probe that reaches one of these webhooks."""
        probes = [probe for probe in self._status.covering_probes() if set(probe.target_webhook_keys) & set(keys)]
        return all(map(self.call_fails, probes))

    def call_error(self, probe: Probe, key: str) -> str:
        """Send the probe, and return the error if the call to this webhook, or to a webhook before it, failed.

        Return an empty string if no call failed.
        """
        if probe.needs_existing_object and (error := self._sender.create(probe.obj)):
            result = ProbeResult(refusal=error)
        else:
            result = self._counted_result(probe)
        name = self._status.names_on_cluster.get(key)
        if name is not None and name in result.skipped_webhooks:
            return result.skip_error(name)
        return result.refusal if classify_error(result.refusal).call_failed else ""

    def call_error_of_webhook(self, key: str) -> str:
        """Like `call_error`, but choose the probe. Return an empty string if no probe targets the webhook."""
        if confirmed := self._status.confirmed_probes.get(key):
            return self.call_error(confirmed, key)
        aimed = [probe for probe in self._install.probe_plan.probes if key in probe.target_webhook_keys]
        if not aimed:
            return ""
        probe = next((probe for probe in aimed if probe.is_creation), aimed[0])
        # A conversion webhook is called last, so it is not reached if anything else rejects the object. Try the other
        # forms of the object too.
        candidates = (
            [probe.obj, *probe.alternative_objects] if self._install.webhook(key).is_conversion else [probe.obj]
        )
        for candidate in candidates:
            if error := self.call_error(replace(probe, obj=candidate), key):
                return error
        return ""

    def send_and_record_probes(
        self, *, include_own_requests: bool, include_conversions: bool = True
    ) -> list[events.ProbeSent]:
        """Send every usable probe, and record each outcome.

        Without `include_own_requests`, send only the probes that imitate Kubernetes components and unrelated
        applications. Without `include_conversions`, skip the probes that need a conversion webhook.
        """
        probes = self._status.usable_probes or [probe for probe in self._install.probe_plan.probes if probe.is_creation]
        if not include_own_requests:
            probes = [probe for probe in probes if probe.audience != "own"]
        if not include_conversions:
            converting = {webhook.key for webhook in self._install.webhooks if webhook.is_conversion}
            probes = [probe for probe in probes if converting.isdisjoint(probe.target_webhook_keys)]
        return self.send_and_record(probes)

    def send_and_record(self, probes: Sequence[Probe]) -> list[events.ProbeSent]:
        sent = list(map(_probe_event, probes, self._results_in_parallel(probes)))
        self._recorder.add(*sent)
        return sent

    def _results_in_parallel(self, probes: Sequence[Probe]) -> list[ProbeResult]:
        """Send all probes in parallel, because each probe may block until a webhook's timeout."""
        with ThreadPoolExecutor(max(len(probes), 1)) as pool:
            return list(pool.map(self._counted_result, probes))

    def _counted_result(self, probe: Probe) -> ProbeResult:
        return self._sender.result_of(probe, self._counted_api, self._status.broken_names)


def _probe_event(probe: Probe, result: ProbeResult) -> events.ProbeSent:
    if result.refused_by:
        outcome = f"refused by {result.refused_by}"
    elif result.skipped_webhooks:
        outcome = f"admitted without {', '.join(result.skipped_webhooks)}"
    else:
        outcome = "timed out" if result.timed_out else "not affected"
    duration = f", after {result.seconds:.0f} s" if result.seconds >= 1 else ""
    return events.ProbeSent(
        lane="workload",
        namespace=namespace_of(probe.obj),
        text=f"{probe.label}: {outcome}{duration}",
        bad=bool(result.refused_by or result.skipped_webhooks or result.timed_out),
        resource=probe.resource,
        user=probe.impersonated_user.username if probe.impersonated_user else "",
        seconds=result.seconds,
        timed_out=result.timed_out,
        label=probe.label,
        audience=probe.audience,
        aimed_at=list(probe.target_webhook_keys),
        refused_by=result.refused_by,
        skipped=list(result.skipped_webhooks),
    )
