"""Estimates of how long an install's servers take to start and stop. They only decide how situations are scheduled."""

from hookrace.install.plan import Server
from hookrace.install.subject import Subject

# The cap on the estimate, because a server's startup probe may allow far more time than the server needs.
_LONGEST_START_SECONDS = 15


def start_seconds(subject: Subject) -> float:
    """Return how long the slowest server takes to become Ready."""
    slowest = max((server.lifecycle.start_seconds for server in _servers_under_test(subject)), default=0)
    return min(slowest, _LONGEST_START_SECONDS)


def stop_seconds(subject: Subject) -> float:
    """Return how long the slowest server keeps running after its pod is deleted."""
    return max((server.lifecycle.serving_seconds_after_deletion for server in _servers_under_test(subject)), default=0)


def rollout_seconds(subject: Subject) -> float:
    """Return how long it takes to replace all pods, one after another."""
    replicas = max((server.replicas for server in _servers_under_test(subject)), default=1)
    return start_seconds(subject) * replicas + stop_seconds(subject)


def _servers_under_test(subject: Subject) -> list[Server]:
    if subject.lacks("webhook"):
        return []
    return [server for server in subject.install.servers if subject.targeted_release in ("", server.release)]
