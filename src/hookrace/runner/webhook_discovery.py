"""Finds the webhooks that an install's real servers register at run time, by installing it once.

Test requests and situations are planned from an install's webhooks, so this step runs before any of its variants.
"""

from collections.abc import Callable

from hookrace.core import progress
from hookrace.core.errors import InputError, MachineError
from hookrace.core.kube import Object
from hookrace.core.result import Outcome
from hookrace.core.scenario_spec.scenario import scenario
from hookrace.install import derived
from hookrace.install.model import Install
from hookrace.install.runtime_webhooks import may_register_webhooks
from hookrace.install.subject import Subject
from hookrace.lab.lab import Lab
from hookrace.privacy.redaction import redacted_text
from hookrace.runner.variants import Variant


def discover_webhooks(install: Install, run: Callable[[Variant], Outcome]) -> tuple[Install, Outcome | None]:
    """Return the install, completed with the webhooks that it and its earlier versions (--from) register at run time.

    Also return the outcome of installing the current version, or None if that version cannot register any webhooks.
    """
    outcome = None
    if may_register_webhooks(install):
        progress.say(
            "The install may register webhooks at run time, so hookrace first installs it once to discover them"
        )
        registered, outcome = _observe_registration(install, run)
        install = derived.with_registered_webhooks(install, registered)
    return derived.with_earlier_installs(install, lambda earlier: discover_webhooks(earlier, run)[0]), outcome


def _observe_registration(install: Install, run: Callable[[Variant], Outcome]) -> tuple[list[Object], Outcome]:
    registered: list[Object] = []

    @scenario("registration", exclusive=True, aggregator_routing=False)
    def registration(lab: Lab, subject: Subject) -> None:
        """Install the subject, and record which webhooks it registers."""
        registered.clear()  # This may be the second attempt, after a stall.
        registered.extend(lab.install(subject, "as-written").registered())

    outcome = run(Variant(registration, {}, Subject(install), judges_the_install=True))
    if outcome.rejected_input:
        raise InputError(redacted_text(outcome.rejected_input, [outcome]))
    if outcome.verdict == "error" and outcome.cause:
        raise MachineError(redacted_text(outcome.cause.summary, [outcome]))
    return registered, outcome
