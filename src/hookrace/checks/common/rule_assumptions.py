"""What rules assume of a stand-in, and of the intentions of a webhook's author."""

from collections.abc import Sequence

from hookrace.checks.framework.evidence import Evidence
from hookrace.install.plan import Server
from hookrace.manifests.manifest import Webhook

BEST_EFFORT_NOTE = (
    "This appears to be intentional: the webhook has failurePolicy: Ignore, and only validates its own custom "
    "resources or objects that opted in."
)


def is_best_effort(evidence: Evidence, webhooks: Sequence[Webhook]) -> bool:
    """Return True if each webhook has failurePolicy: Ignore, and validates only its own kinds or objects that opted in.

    The webhook's author has then accepted that requests can bypass the webhook, so failed calls are reported as info.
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
        return "the real program that generates the certificate behaves like hookrace's stand-in for it"
    return None


def shutdown_assumption(server: Server) -> str | None:
    """Return the assumption about how the server stops and starts, or None if the real server ran."""
    if server.real:
        return None
    return f"the real server, like its stand-in, exits on SIGTERM and takes {server.startup_delay:g} s to become ready"
