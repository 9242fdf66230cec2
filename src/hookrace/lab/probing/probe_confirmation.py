"""Proves, by the API server's own call counters, which webhooks each probe really reaches."""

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

_SMALLEST_GROUP = 3  # a smaller group saves no reading of the counters


class ProbeConfirmation:
    """The counters cover the whole cluster, so they only confirm webhooks whose rules and selectors match a probe."""

    def __init__(self, api: Api, install: Install, sender: ProbeSender, prober: Prober, status: WebhookStatus) -> None:
        self._api = api
        self._sender = sender
        self._prober = prober
        self._status = status
        self._counter_names = {
            webhook.key: CounterName(status.live_names[webhook.key], webhook.mutating) for webhook in install.webhooks
        }
        self._counts: Counter[CounterName] = Counter()

    def confirm(self, probes: Sequence[Probe]) -> list[str]:
        """Send each probe, and note in the status what it reached. Return the failed calls that may yet recover."""
        confirmed_labels = self._confirm_in_groups(probes)
        if len(confirmed_labels) < len(probes):
            self._new_calls()
        errors = []
        for probe in probes:
            if probe.label in confirmed_labels:
                self._status.mark_reached(probe)
                continue
            best_form, error = self._best_form(probe)
            if best_form:
                self._status.mark_reached(best_form)
            elif self._prober.may_recover(error):
                errors.append(error)
            self._status.mark_not_reached(probe, error or "admitted without a call to this webhook")
        return errors

    def _best_form(self, probe: Probe) -> tuple[Probe | None, str]:
        """Try the probe's objects until one is admitted. Return the form that reached most, and the last error."""
        best_form, most_reached, error = None, 0, ""
        for obj in (probe.obj, *probe.alternatives):
            form, error = replace(probe, obj=obj), ""
            if probe.needs_its_object:
                error = self._sender.create(obj)
                self._new_calls()  # the calls for that creation are not the probe's
            error = error or self._prober.error_of(form)
            reached = self._reached_by(probe, self._new_calls())
            if len(reached) > most_reached and not classify_error(error).call_failed:
                best_form, most_reached = replace(form, aimed_at=reached), len(reached)
            if not error:
                break
        return best_form, error

    def _confirm_in_groups(self, probes: Sequence[Probe]) -> set[str]:
        """Return the labels of creations that reach all their webhooks as they are.

        With many CRDs, one reading of the counters takes seconds. So probes that share no webhook share a reading.
        """
        groups = self._independent_groups([probe for probe in probes if probe.is_creation and probe.aimed_at])
        if groups:
            self._new_calls()
        labels = set()
        for group in groups:
            admitted = [probe for probe in group if not self._prober.error_of(probe)]
            calls = self._new_calls()
            labels |= {probe.label for probe in admitted if len(self._reached_by(probe, calls)) == len(probe.aimed_at)}
        return labels

    def _independent_groups(self, probes: Sequence[Probe]) -> list[list[Probe]]:
        groups: list[list[Probe]] = []
        for probe in probes:
            for group in groups:
                if not any(self._may_be_confused(probe, member) for member in group):
                    group.append(probe)
                    break
            else:
                groups.append([probe])
        return [group for group in groups if len(group) >= _SMALLEST_GROUP]

    def _may_be_confused(self, first: Probe, second: Probe) -> bool:
        counters = {self._counter_names[key] for key in first.aimed_at}
        return first.kind == second.kind or any(self._counter_names[key] in counters for key in second.aimed_at)

    def _reached_by(self, probe: Probe, calls: Counter[CounterName]) -> list[str]:
        return [key for key in probe.aimed_at if calls[self._counter_names[key]]]

    def _new_calls(self) -> Counter[CounterName]:
        """Read the counters, and return the calls since the previous reading."""
        previous, self._counts = self._counts, read_call_counts(self._api)
        return self._counts - previous
