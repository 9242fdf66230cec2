"""Runs an install whose real servers may register webhooks once by itself, so that its variants can be planned."""

from collections.abc import Callable, Sequence

from hookrace.core import progress
from hookrace.core.kube import Object
from hookrace.core.result import Outcome
from hookrace.core.scenario_spec.scenario import scenario
from hookrace.install.files import Files
from hookrace.install.subject import Subject
from hookrace.lab.lab import Lab
from hookrace.runner.variants import Variant


def ask(files: Files, run: Callable[[Sequence[Variant]], list[Outcome]]) -> tuple[Files, Outcome | None]:
    """The same with what it and its earlier release register, and the run that showed its own."""

    def asked(earlier: Files) -> Files:
        return ask(earlier, run)[0]

    if not files.must_be_asked:
        return files.having_registered(None, asked), None
    progress.say("The install may register webhooks as it runs, so it is first run once to see")
    found: list[Object] = []
    (outcome,) = run([_variant(Subject(files), found)])
    return files.having_registered(found, asked), outcome


def _variant(subject: Subject, found: list[Object]) -> Variant:
    @scenario("registration", exclusive=True, aggregator_routing=False)
    def registration(lab: Lab, subject: Subject) -> None:
        """Install it, and see which webhooks it registers."""
        found.clear()  # of a run that a stall has spoilt
        found.extend(lab.install(subject, "as-written").registered())

    return Variant(registration, {}, subject, judges_the_install=True)
