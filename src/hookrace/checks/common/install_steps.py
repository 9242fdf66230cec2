"""The ways in which situations install their subject."""

from hookrace import Installed, Lab, Subject


def with_fast_start(subject: Subject) -> Subject:
    """Return the subject with stand-ins that start at once.

    A server's start-up time matters only where calls race against it: in a cold start, a rollout or an upgrade.
    """
    return subject.with_overrides(prompt=True)


def install_or_skip(lab: Lab, subject: Subject) -> Installed:
    """Install the subject, and skip the situation if no probe reaches any of its webhooks."""
    release = lab.install(subject)
    if not release.exercised:
        lab.skip("no probe reaches a webhook")
    return release
