"""What an uninstall leaves behind."""

import pytest
from installs.faults import BASE_INSTALL
from installs.release_faults import CHART
from unit.checks.replay import GATE, GATE_KEY, GATE_SERVER, failed_call, found_in, in_order, outcome_of, phase

from hookrace.checks.findings import findings
from hookrace.core import events, phases

ORPHAN = f"orphaned-webhook:{GATE}:ValidatingWebhookConfiguration/gate/uninstall"


def left_with(subject, **webhook):
    left = events.LeftWebhook(**{"name": GATE, "failure_policy": "Fail"} | webhook)
    return events.ConfigurationLeft(
        webhooks=[left], why="it is a hook", **events.about(subject.install.configurations[0])
    )


@pytest.mark.parametrize(
    ("webhook", "keys"), [({}, []), ({"missing_service": "acme/gate"}, [ORPHAN]), ({"error": "no endpoints"}, [ORPHAN])]
)
def test_a_configuration_that_is_left_is_an_orphan_only_if_its_server_is_gone(tmp_path, webhook, keys):
    subject = BASE_INSTALL.read(tmp_path)
    shown = found_in(in_order(phase(phases.UNINSTALL), left_with(subject, **webhook)), subject)
    assert [finding.key for finding in shown] == keys


def test_an_orphan_that_blocks_the_second_install_is_the_only_error_and_keeps_the_others_key(tmp_path):
    subject = BASE_INSTALL.read(tmp_path)
    refusal = events.Admission(
        result="refused", webhook=GATE, verb="create", resource="widgets", error=failed_call('service "gate" not found')
    )
    timeline = in_order(
        events.WebhookExercised(key=GATE_KEY, label="a Widget"),
        phase(phases.UNINSTALL),
        left_with(subject, missing_service="acme/gate"),
        refusal,
        events.DeadlineMissed(reason="ready", **GATE_SERVER),
    )
    (finding,) = findings([outcome_of(timeline)], subject)
    assert (finding.key, finding.severity) == (ORPHAN, "error")
    assert finding.earlier_keys == ["never-answers:Deployment/acme/gate"]


@pytest.mark.parametrize(("install", "severity"), [(BASE_INSTALL, "warning"), (CHART, "info")])
def test_the_crds_that_are_left_for_one_reason_are_one_finding_with_all_their_keys(tmp_path, install, severity):
    left = [
        events.ConfigurationLeft(
            subject=f"CustomResourceDefinition/{name}",
            group="apiextensions.k8s.io",
            webhooks=[events.LeftWebhook(name=f"conversion/{name}", missing_service="acme/gate")],
            why="the tool keeps CRDs",
        )
        for name in ("apples", "pears")
    ]
    (finding,) = found_in(in_order(phase(phases.UNINSTALL), *left), install.read(tmp_path))
    assert (finding.severity, finding.webhooks) == (severity, ["conversion/apples", "conversion/pears"])
    assert [finding.key, *finding.earlier_keys] == [
        f"orphaned-webhook:conversion/{name}:CustomResourceDefinition/{name}/uninstall" for name in ("apples", "pears")
    ]
