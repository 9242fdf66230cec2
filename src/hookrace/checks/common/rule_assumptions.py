"""What rules assume of a stand-in, and of the intentions of a webhook's author."""

from collections.abc import Sequence

from hookrace.checks.framework.evidence import Evidence
from hookrace.install.plan import Server
from hookrace.manifests.manifest import Webhook

CHOSEN_BY_AUTHOR = "Its author chose that: it only validates its own kinds, and is set to Ignore."


def is_best_effort(evidence: Evidence, webhooks: Sequence[Webhook]) -> bool:
    """Return True if each webhook has failurePolicy: Ignore, and only validates its own kinds or what opted in.

    The author has then accepted that requests can skip it, so a gap is reported as info.
    """
    probes = evidence.install.probes.probes
    guards_others = {key for probe in probes if probe.audience != "own" for key in probe.aimed_at}
    return all(
        webhook.failure_policy == "Ignore" and not webhook.mutating and webhook.key not in guards_others
        for webhook in webhooks
    )


def certificate_assumption(server: Server | None) -> str | None:
    """Return what is assumed if a stand-in generated the server's certificate in place of the install's program."""
    if server and "program" in server.sources:
        return "the program that makes the certificate does as its stand-in did"
    return None


def shutdown_assumption(server: Server) -> str | None:
    """Return what is assumed of how the server stops and starts, if its real program did not run."""
    if server.real:
        return None
    return f"the stand-in exits on SIGTERM, and takes {server.startup_delay:g} s to be ready"
