"""Uses the API server's webhook call metrics to confirm which webhooks each test request (probe) reaches."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

from hookrace.cluster.api import Api
from hookrace.core.error_classifier import classify_error
from hookrace.install.model import Install
from hookrace.install.probes import Probe
from hookrace.lab.probing.call_counters import CounterName, read_call_counts
from hookrace.lab.probing.probe_sender import ProbeSender
from hookrace.lab.probing.prober import Prober
from hookrace.lab.probing.webhook_status import WebhookStatus

# Grouping fewer probes than this would not reduce the number of times that the metrics are read.
_MIN_GROUP_SIZE = 3


class ProbeConfirmation:
    """Confirms probes by comparing the call counters before and after each probe.

    The counters include calls from the whole cluster. So an increase counts only for a webhook whose rules and
    selectors match the probe.
    """

    def __init__(self, api: Api, install: Install, sender: ProbeSender, prober: Prober, status: WebhookStatus) -> None:
        self._api = api
        self._sender = sender
        self._prober = prober
        self._status = status
        self._counter_names = {
            webhook.key: CounterName(status.names_on_cluster[webhook.key], webhook.mutating)
            for webhook in install.webhooks
        }
        self._counts: Counter[CounterName] = Counter()

    def confirm(self, probes: Sequence[Probe]) -> list[str]:
        """Send each probe, and record in `WebhookStatus` which webhooks it reached. Return the retryable errors."""
        confirmed = self._confirm_again(probes)
        confirmed |= self._confirm_in_groups([probe for probe in probes if probe.label not in confirmed])
        if len(confirmed) < len(probes):
            self._read_new_calls()
        errors = []
        for probe in probes:
            if probe.label in confirmed:
                self._status.mark_reached(confirmed[probe.label])
                continue
            best_form, error = self._best_form(probe)
            if best_form:
                self._status.mark_reached(best_form)
            elif self._prober.may_recover(error):
                errors.append(error)
            self._status.mark_not_reached(probe, error or "admitted without a call to this webhook")
        return errors

    def _best_form(self, probe: Probe) -> tuple[Probe | None, str]:
        """Try each form of the probe's object until one is admitted.

        Return the form that reached the most webhooks, and the last error.
        """
        best_form, most_reached, error = None, 0, ""
        for obj in (probe.obj, *probe.alternative_objects):
            candidate, error = replace(probe, obj=obj), ""
            if probe.needs_existing_object:
                error = self._sender.create(obj)
                self._read_new_calls()  # discard the calls that creating the object caused
            error = error or self._prober.error_of(candidate)
            reached = self._reached_by(probe, self._read_new_calls())
            if len(reached) > most_reached and not classify_error(error).call_failed:
                best_form, most_reached = replace(candidate, target_webhook_keys=reached), len(reached)
            if not error:
                break
        return best_form, error

    def _confirm_again(self, probes: Sequence[Probe]) -> dict[str, Probe]:
        """Return, by label, the earlier confirmed probes that are still admitted. This reads the metrics twice."""
        earlier = {probe.label: probe for probe in self._status.confirmed_earlier}
        forms = [
            earlier[probe.label]
            for probe in probes
            if probe.label in earlier
            and set(earlier[probe.label].target_webhook_keys) <= set(probe.target_webhook_keys)
        ]
        forms = [form for form in forms if not (form.needs_existing_object and self._sender.create(form.obj))]
        if not forms:
            return {}
        self._read_new_calls()
        admitted = [form for form in forms if not self._prober.error_of(form)]
        return self._that_reached_all_their_webhooks(admitted, self._read_new_calls())

    def _confirm_in_groups(self, probes: Sequence[Probe]) -> dict[str, Probe]:
        """Return, by label, the CREATE probes that reach all their webhooks with their first form.

        With many CRDs, reading the metrics takes seconds. So probes that have no webhook in common are sent as a group,
        and the metrics are read once per group.
        """
        groups = self._independent_groups(
            [probe for probe in probes if probe.is_creation and probe.target_webhook_keys]
        )
        if groups:
            self._read_new_calls()
        confirmed: dict[str, Probe] = {}
        for group in groups:
            admitted = [probe for probe in group if not self._prober.error_of(probe)]
            confirmed |= self._that_reached_all_their_webhooks(admitted, self._read_new_calls())
        return confirmed

    def _that_reached_all_their_webhooks(
        self, probes: Sequence[Probe], calls: Counter[CounterName]
    ) -> dict[str, Probe]:
        return {
            probe.label: probe
            for probe in probes
            if len(self._reached_by(probe, calls)) == len(probe.target_webhook_keys)
        }

    def _independent_groups(self, probes: Sequence[Probe]) -> list[list[Probe]]:
        groups: list[list[Probe]] = []
        for probe in probes:
            for group in groups:
                if not any(self._may_share_a_counter(probe, member) for member in group):
                    group.append(probe)
                    break
            else:
                groups.append([probe])
        return [group for group in groups if len(group) >= _MIN_GROUP_SIZE]

    def _may_share_a_counter(self, first: Probe, second: Probe) -> bool:
        counters = {self._counter_names[key] for key in first.target_webhook_keys}
        return first.kind == second.kind or any(
            self._counter_names[key] in counters for key in second.target_webhook_keys
        )

    def _reached_by(self, probe: Probe, calls: Counter[CounterName]) -> list[str]:
        return [key for key in probe.target_webhook_keys if calls[self._counter_names[key]]]

    def _read_new_calls(self) -> Counter[CounterName]:
        """Read the counters, and return the calls since the previous reading."""
        previous, self._counts = self._counts, read_call_counts(self._api)
        return self._counts - previous
