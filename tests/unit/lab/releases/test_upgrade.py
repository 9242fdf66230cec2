"""Upgrades and rollbacks."""

import pytest
from unit.fakes.api import Status
from unit.lab.manifests import WEBHOOK, gate, widgets

from hookrace.core import events, phases
from hookrace.core.validation_errors import reason_in
from hookrace.driver.scenario_errors import WaitFailed

V2 = "example.test/gate:v2"


def test_the_handle_follows_an_upgrade_to_its_new_webhooks(bench):
    subject = bench.subject([*gate(image=V2), *gate("other")], earlier=gate())
    installed = bench.lab.install(subject.earlier)
    installed.upgrade(subject)
    assert installed.exercised == [WEBHOOK, "pods.other.example.com"]
    assert [pod["spec"]["containers"][0]["image"] for pod in bench.kubernetes.pods("gate")] == [V2]
    assert bench.recorder.has_phase(phases.EARLIER_RELEASE)
    assert bench.events(events.CallsSent)[0].calls["gate/gate"] > 0


def test_an_upgrade_that_the_tool_cannot_make_ends_the_variant(bench):
    subject = bench.subject(gate(image=V2), earlier=gate())
    installed = bench.lab.install(subject.earlier)
    bench.tool.upgrade_error = "field is immutable"
    with pytest.raises(WaitFailed):
        installed.upgrade(subject)
    assert [(failed.verb, failed.error) for failed in bench.events(events.ReleaseFailed)] == [
        ("upgrade", "field is immutable")
    ]


def test_a_leftover_webhook_is_tested_again_once_its_service_is_tidied_up(bench):
    subject = bench.subject(gate(), earlier=[*gate(), *gate("other")])
    bench.lab.install(subject.earlier).upgrade(subject)
    assert [(left.ref.name, left.bad) for left in bench.events(events.ConfigurationLeft)] == [
        ("other", False),
        ("other", True),
    ]
    assert bench.server.names("MutatingWebhookConfiguration") == ["gate"]


@pytest.mark.parametrize(("rolls_back", "expected"), [(True, []), (False, [False])])
def test_a_rollback_that_leaves_a_webhook_on_ignore_is_recorded(bench, rolls_back, expected):
    subject = bench.subject(gate(policy="Ignore"), earlier=gate())
    bench.tool.rolls_back = rolls_back
    installed = bench.lab.install(subject.earlier)
    installed.upgrade_halfway_and_roll_back(subject)
    assert [change.is_gone for change in bench.events(events.NotRolledBack)] == expected
    assert installed.exercised == [WEBHOOK]


def upgrade_widgets(bench, react):
    """Upgrade to a CRD with a lower maximum. `react` stands for the new schema."""
    subject = bench.subject([*gate(), widgets(largest=5)], earlier=[*gate(), widgets()])
    installed = bench.lab.install(subject.earlier)
    bench.server.after("apply", "CustomResourceDefinition", lambda _: bench.server.before("create", "Widget", react))
    installed.upgrade(subject)


def test_a_field_that_the_new_schema_rejects_is_recorded_once(bench):
    def validate(request):
        if request.body["spec"]["size"] > 5:
            rule = "spec.size in body should be less than or equal to 5"
            raise Status(422, f'Widget "{request.name}" is invalid: spec.size: Invalid value: 100: {rule}')

    upgrade_widgets(bench, validate)
    (tightened,) = bench.events(events.SchemaRejectsEarlierObject)
    assert (tightened.field, tightened.stored_can_change) == ("spec.size", True)


def test_a_new_default_is_recorded_once(bench):
    upgrade_widgets(bench, lambda request: request.body["spec"].update(colour="red"))
    assert len(bench.events(events.DefaultChanged)) == 1
    assert bench.events(events.SchemaRejectsEarlierObject) == []


@pytest.mark.parametrize(
    ("error", "reason"),
    [
        ('Gear "a" is invalid: size: Invalid value: 9: size in body should be even', "Invalid value: should be even"),
        ('Gear "a" is invalid: spec.size: Required value', "Required value: "),
        ('strict decoding error: unknown field "spec.size"', "unknown field"),
        ("something else", ""),
    ],
)
def test_a_reason_names_neither_the_field_nor_its_value(error, reason):
    assert reason_in(error) == reason
