"""Finds the webhooks that an install's real servers register at run time, by installing it once.

Test requests and situations are planned from an install's webhooks, so this step runs before any of its variants.
A check skips the step if the input has its webhooks, and comes back to it if a situation then meets other webhooks.
"""

from collections.abc import Callable, Sequence, Set

from hookrace.core import clock, events, progress
from hookrace.core.errors import InputError, MachineError
from hookrace.core.kube import Object, ObjectRef
from hookrace.core.result import Outcome, typed_timeline
from hookrace.core.scenario_spec.scenario import scenario
from hookrace.install import derived
from hookrace.install.model import Install
from hookrace.install.runtime_webhooks import is_likely_to_register_webhooks, may_register_webhooks
from hookrace.install.subject import Subject
from hookrace.lab.deploying.runtime_registration import REGISTRATION_SECONDS
from hookrace.lab.lab import Lab
from hookrace.privacy.redaction import redacted_text
from hookrace.runner.variants import Variant


def discover_webhooks(
    install: Install,
    run: Callable[[Variant], Outcome],
    *,
    only_if_likely: bool = False,
    expected: Set[ObjectRef] = frozenset(),
) -> tuple[Install, Outcome | None]:
    """Return the install, completed with the webhooks that it and its earlier versions (--from) register at run time.

    Also return the outcome of installing the current version, or None if that version was not installed.
    With `only_if_likely`, a version whose input has its webhooks is not installed. `expected` has the configurations
    that a situation has seen the servers write.
    """
    outcome = None
    if is_likely_to_register_webhooks(install) if only_if_likely else may_register_webhooks(install):
        progress.say(
            "The install registered webhooks at run time, so hookrace discovers them and starts the situations again"
            if expected
            else "The install may register webhooks at run time, so hookrace first installs it once to discover them"
        )
        registered, outcome = _observe_registration(install, run, expected)
        install = derived.with_registered_webhooks(install, registered)

    def discover_in(earlier: Install) -> Install:
        return discover_webhooks(earlier, run, only_if_likely=only_if_likely, expected=expected)[0]

    return derived.with_earlier_installs(install, discover_in), outcome


def undiscovered_configurations(install: Install, outcomes: Sequence[Outcome]) -> set[ObjectRef]:
    """Return the configurations that servers wrote in these situations, if `discover_webhooks` has yet to look."""
    if not any(map(may_register_webhooks, [install, *install.earlier_installs.values()])):
        return set()
    return {event.ref for outcome in outcomes for event in typed_timeline(outcome).events(events.ConfigurationUnknown)}


def _observe_registration(
    install: Install, run: Callable[[Variant], Outcome], expected: Set[ObjectRef]
) -> tuple[list[Object], Outcome]:
    registered: list[Object] = []

    @scenario("registration", exclusive=True, aggregator_routing=False)
    def registration(lab: Lab, subject: Subject) -> None:
        """Install the subject, and record which webhooks it registers."""
        registered.clear()  # This may be the second attempt, after a stall.
        release = lab.install(subject, "as-written")
        registered.extend(release.registered())
        deadline = clock.monotonic() + REGISTRATION_SECONDS
        while not expected <= set(map(ObjectRef.of, registered)) and clock.monotonic() < deadline:
            registered[:] = release.registered()

    outcome = run(Variant(registration, {}, Subject(install), judges_the_install=True))
    if outcome.rejected_input:
        raise InputError(redacted_text(outcome.rejected_input, [outcome]))
    if outcome.verdict == "error" and outcome.cause:
        raise MachineError(redacted_text(outcome.cause.summary, [outcome]))
    return registered, outcome
