"""Waits until real calls go through an install's webhooks."""

from collections.abc import Sequence
from dataclasses import replace

from hookrace.core import clock, events
from hookrace.core.error_classifier import NEVER_ARRIVED, WRONG_ANSWER, CallError, classify_error
from hookrace.driver.waiter import Waiter
from hookrace.install.model import Install
from hookrace.install.probes import Probe
from hookrace.lab.probing.issued_names import webhooks_with_a_wrong_name
from hookrace.lab.probing.probe_confirmation import ProbeConfirmation
from hookrace.lab.probing.prober import Prober
from hookrace.lab.probing.webhook_status import WebhookStatus
from hookrace.lab.servers.startup_failures import StartupFailures
from hookrace.recording.recorder import Recorder

# A real server may fail on an object that hookrace made up. That must not keep the other webhooks from being tested.
PATIENCE_SECONDS = 20
_RESERVED_SECONDS = 10  # the end of a wait is kept for the webhooks that do answer


class AnswerWait:
    """The first wait also confirms the probes. Later waits send only the confirmed ones."""

    def __init__(
        self,
        recorder: Recorder,
        waiter: Waiter,
        install: Install,
        prober: Prober,
        confirmation: ProbeConfirmation,
        status: WebhookStatus,
        failures: StartupFailures,
    ) -> None:
        self._recorder = recorder
        self._waiter = waiter
        self._install = install
        self._prober = prober
        self._confirmation = confirmation
        self._status = status
        self._failures = failures
        self._tried_labels: set[str] = set()
        self._events_at_last_answer: int | None = None

    def wait(
        self, probes: Sequence[Probe], timeout: float | None, patience: float | None, *, needs_an_answer: bool = True
    ) -> None:
        """Wait until the probes go through. After `patience` seconds, a webhook that still fails is left unexercised.

        A real server that no call arrives at gets nearly the whole timeout, because it may be waiting for a lease.
        With `needs_an_answer`, the wait fails if no webhook answers at all.
        """
        began = clock.monotonic()
        probes = self._without_broken_webhooks(probes)
        targets = {key for probe in probes for key in probe.aimed_at}

        def is_patient() -> bool:
            if patience is None:
                return True
            all_have_a_wrong_name = bool(targets) and targets <= self._wrongly_named()
            return clock.monotonic() - began < patience and not all_have_a_wrong_name

        def is_worth_waiting_for(error: str) -> bool:
            has_time = clock.monotonic() - began < (timeout or 0) - _RESERVED_SECONDS
            return self._may_pass_later(error, needs_an_answer=needs_an_answer, has_time=has_time)

        def are_answering() -> bool:
            patient, untried = is_patient(), self._untried(probes)
            # Confirming is slow, so it starts only once the plain creations go through.
            if patient and any(self._prober.call_fails(probe) for probe in untried if probe.is_creation):
                return False
            errors = self._confirmation.confirm(untried)
            if errors and (patient or any(map(is_worth_waiting_for, errors))):
                return False
            self._tried_labels.update(probe.label for probe in untried)
            return bool(untried) or self._prober.all_answer()

        abort_if = self._failures.abort_check(timeout)
        what = "the webhooks to answer"
        self._waiter.wait(are_answering, timeout, what=what, reason="answer", poll=0.5, abort_if=abort_if)
        self._events_at_last_answer = len(self._recorder.observed)

    def still_answer(self) -> bool:
        """Return True if the webhooks answer. No probe is sent if nothing has happened since the last wait ended."""
        if self._events_at_last_answer is not None:
            since = self._recorder.observed[self._events_at_last_answer :]
            if not any(event.bad or isinstance(event, events.Action) for event in since):
                return True
        return self._prober.all_answer()

    def _untried(self, probes: Sequence[Probe]) -> list[Probe]:
        tried = self._tried_labels | {probe.label for probe in self._status.usable_probes}
        return [probe for probe in probes if probe.label not in tried]

    def _without_broken_webhooks(self, probes: Sequence[Probe]) -> list[Probe]:
        """Return the probes with broken webhooks taken out of their aim, less those that aimed at nothing else."""
        remaining = []
        for probe in probes:
            working = [key for key in probe.aimed_at if key not in self._status.broken]
            if working or not probe.aimed_at:
                remaining.append(replace(probe, aimed_at=working))
        return remaining

    def _may_pass_later(self, error: str, *, needs_an_answer: bool, has_time: bool) -> bool:
        """Return True if a failed call is worth waiting for even after the patience has run out."""
        call_error, failing = classify_error(error).call_error, self._install.webhooks_named_in(error)
        if call_error is CallError.CERTIFICATE_WRONG_NAME and failing & self._wrongly_named():
            return False
        if needs_an_answer and not self._status.confirmed_probes and call_error not in WRONG_ANSWER:
            return True
        is_real = any(server.real and failing.intersection(server.webhooks) for server in self._install.servers)
        return is_real and call_error in NEVER_ARRIVED and has_time

    def _wrongly_named(self) -> set[str]:
        return webhooks_with_a_wrong_name(self._recorder, self._install)
