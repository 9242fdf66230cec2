"""An error is classified once, so that no later change to its text changes a finding."""

import pytest
from unit.checks.replay import subject_of, timeline_of
from unit.recordings import RECORDINGS

from hookrace.analysis.judge import judge
from hookrace.checks.findings import findings
from hookrace.core import events
from hookrace.core.error_classifier import CallError, ClassifiedError, WriteError, classify_error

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
    assert classify_error(CALL.format(name=name, path=path, why=why)).call_error is kind


def test_a_failed_call_names_its_webhook_its_service_and_its_timeout():
    error = classify_error(CALL.format(name="a.example.com", path="/", why="EOF"))
    assert (error.call_failed, error.denied, error.webhook) == (True, False, "a.example.com")
    assert (error.services, error.timeout_seconds) == ((("b", "a"),), 10)


def test_a_denial_is_no_failed_call():
    error = classify_error('admission webhook "a.example.com" denied the request: no team label')
    assert (error.call_failed, error.is_caused_by_webhook) == (False, True)
    assert (error.webhooks, error.denial_reason) == (("a.example.com",), "no team label")


@pytest.mark.parametrize(("kind", "is_named"), [("Widget", True), ("WidgetList", True), ("WidgetSet", False)])
def test_a_conversion_webhook_is_known_by_its_kind(kind, is_named):
    error = classify_error(f"conversion webhook for example.com/v1, Kind={kind} failed: EOF")
    assert (error.call_failed, error.names_conversion_of("example.com", "Widget")) == (True, is_named)
    assert not error.names_conversion_of("other.com", "Widget")


def test_a_conflict_names_its_manager_and_its_field_and_the_most_specific_class_comes_first():
    error = classify_error('Apply failed with 1 conflict: conflict with "cainjector": .webhooks[0].caBundle')
    assert error.conflict == ("cainjector", ".webhooks[0].caBundle")
    assert error.write_errors == (WriteError.CA_BUNDLE_CONFLICT, WriteError.CA_BUNDLE, WriteError.APPLY_CONFLICT)


def test_each_failed_match_condition_is_listed():
    error = classify_error("[expression 'object.a' resulted in error: no such key: a]")
    assert error.condition_errors == (("object.a", "no such key: a"),)


def test_no_error_says_nothing():
    assert classify_error("") == ClassifiedError()


def with_the_reasons_hidden(timeline):
    """Each event is observed anew, and then loses all of its error that follows the webhook's name."""
    observed = [events.from_stored_event(event).to_stored_event() for event in timeline]
    for event in observed:
        if event.data.get("call_error", "other") == "other":
            continue
        for marker in ("failed to call webhook: ", " failed: ", " returned "):
            event.data["error"] = event.data["error"].partition(marker)[0]
    return observed


@pytest.mark.parametrize("recording", RECORDINGS)
def test_no_finding_depends_on_the_text_of_a_failed_calls_reason(recording):
    def identities(timeline):
        return [(finding.severity, finding.key) for finding in findings([judge(timeline)], subject_of(recording))]

    assert identities(with_the_reasons_hidden(timeline_of(recording))) == identities(timeline_of(recording))
