"""The calls that were lost under steady requests."""

from collections.abc import Iterator, Sequence

from hookrace.analysis.timeline import CALL_FAILED
from hookrace.checks.findings.evidence import Case
from hookrace.core import events
from hookrace.core.call_errors import CallError
from hookrace.install.plan import Server
from hookrace.manifests.manifest import Webhook


def lost_calls(case: Case, since: events.Action | None) -> Iterator[tuple[Server, list[events.Admission]]]:
    if not since or not case.timeline.first(events.CallsSent):
        return
    for harm in case.by_server(
        (case.webhook(each.webhook, error=each.error), each) for each in lost_since(case, since)
    ):
        server = case.server(harm.webhooks[0])
        if server and not server.added:  # how hookrace's own Deployment restarts says nothing of the install
            yield server, harm.events


def lost_since(case: Case, since: events.Action) -> list[events.Admission]:
    lost = (each for each in case.timeline.requests(*CALL_FAILED) if each.dry_run and each.t >= since.t)
    return [each for each in lost if not _was_only_slow(case, each, since)]


def _was_only_slow(case: Case, call: events.Admission, since: events.Action) -> bool:
    """A stand-in answers at once. So unless the call went to a pod or a Service that changed, the machine was slow."""
    timeline = case.timeline
    changes = [*timeline.of(events.PodTerminating), *timeline.of(events.ServiceCreated, after=since.t)]
    is_undisturbed = not any(each.t <= call.t for each in changes)
    return (
        is_undisturbed
        and call.call_error is CallError.TIMED_OUT
        and bool(case.stand_in(case.webhook(call.webhook, error=call.error)))
    )


def share(case: Case, server: Server, lost: Sequence[events.Admission]) -> str:
    total = max(calls(case, server), len(lost))
    return f"{len(lost)} of {total} calls" + (f" ({len(lost) / total:.0%})" if len(lost) * 100 >= total else "")


def calls(case: Case, server: Server) -> int:
    return max((each.calls.get(server.key, 0) for each in case.timeline.of(events.CallsSent)), default=0)


def exercised(case: Case, server: Server) -> list[Webhook]:
    """A gap is the server's. Chance decides which of its webhooks lose a call."""
    exercised = {each.key for each in case.timeline.of(events.WebhookExercised)}
    return [each for each in case.webhooks_of(server) if each.key in exercised] or case.webhooks_of(server)
