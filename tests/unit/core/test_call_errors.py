"""An error is classified once, so that no later change to its text changes a finding."""

import pytest
from unit.checks.test_findings import found, timeline_of
from unit.recordings import RECORDINGS

from hookrace.core import events
from hookrace.core.call_errors import CallError, classify

CALL = 'failed calling webhook "{name}": failed to call webhook: Post "https://a.b.svc:443{path}?timeout=10s": {why}'


@pytest.mark.parametrize(
    ("why", "kind"),
    [
        ("tls: first record does not look like a TLS handshake", CallError.NOT_TLS),
        (
            "tls: failed to verify certificate: x509: certificate signed by unknown authority",
            CallError.UNKNOWN_AUTHORITY,
        ),
        ("dial tcp 10.96.0.9:443: connect: connection refused", CallError.CONNECTION_REFUSED),
        ("net/http: TLS handshake timeout", CallError.TIMED_OUT),
        ("http: server closed idle connection", CallError.CONNECTION_CLOSED),
        ("something new", CallError.OTHER),
    ],
)
@pytest.mark.parametrize(("name", "path"), [("a.example.com", "/"), ("x509.example.com", "/EOF/x509")])
def test_the_users_own_names_do_not_change_the_class(why, kind, name, path):
    assert classify(CALL.format(name=name, path=path, why=why)) is kind


def with_the_reasons_hidden(timeline):
    """Each event is observed anew, and then loses all of its error that follows the webhook's name."""
    observed = [events.typed(event).as_event() for event in timeline]
    for event in (event for event in observed if "call_error" in event.data):
        for marker in ("failed to call webhook: ", " failed: ", " returned "):
            event.data["error"] = event.data["error"].partition(marker)[0]
    return observed


@pytest.mark.parametrize("recording", RECORDINGS)
def test_no_finding_depends_on_the_text_of_a_failed_calls_reason(recording):
    hidden = with_the_reasons_hidden(timeline_of(recording))
    before, after = ([(one.id, one.severity, one.key) for one in found(recording, given)] for given in (None, hidden))
    assert before == after
