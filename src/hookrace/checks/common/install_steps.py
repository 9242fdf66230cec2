"""Install steps that several situations share."""

from hookrace import Installed, Lab, Subject


def without_startup_delay(subject: Subject) -> Subject:
    """Return a copy of the install whose stand-in servers start with no delay, which saves time.

    Do not use it in a situation that replaces pods while requests flow: the start-up time is then part of the result.
    """
    return subject.with_overrides(prompt=True)


def install_or_skip(lab: Lab, subject: Subject) -> Installed:
    """Install the subject, and skip the situation if no test request reaches any of its webhooks."""
    release = lab.install(subject)
    if not release.exercised:
        lab.skip("no test request reaches a webhook")
    return release
