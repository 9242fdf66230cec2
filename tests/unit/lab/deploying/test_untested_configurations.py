"""The webhook configurations that are on the cluster as a situation ends, and that its test requests did not cover."""

from copy import deepcopy
from dataclasses import replace

import pytest
from unit.install.sample_installs import read_objects
from unit.install.test_runtime_webhooks import SERVER, registrar
from unit.samples import configuration, rule, service, webhook

from hookrace.core import events, labels
from hookrace.install.derived import with_registered_webhooks
from hookrace.lab.deploying.untested_configurations import end_of_registration, record_untested_configurations
from hookrace.recording.recorder import Recorder

SHIPPED = configuration()
ON_SECRETS = configuration(webhook(rules=[rule("secrets")]))
WITH_A_SECOND_WEBHOOK = configuration(webhook(), webhook() | {"name": "second.example.com"})
WITH_A_SELECTOR = configuration(webhook(namespaceSelector={"matchLabels": {"a": "b"}}))
ANOTHER = SHIPPED | {"metadata": {"name": "another"}}


@pytest.fixture
def install(tmp_path):
    return read_objects(tmp_path, service(), SERVER, registrar(), SHIPPED, real=True).install


def kinds_recorded(installs, live, *earlier_events):
    recorder = Recorder("lab", {}, records_whole_cluster=True)
    stored = deepcopy(live)
    stored["webhooks"] = [{"failurePolicy": "Fail", "timeoutSeconds": 10} | entry for entry in stored["webhooks"]]
    recorder.record_object_state(stored, gone=False)
    recorder.add(*earlier_events)
    record_untested_configurations(recorder, installs)
    return [event.kind for event in recorder.events(events.NotTried)]


@pytest.mark.parametrize(
    ("live", "expected"),
    [
        (SHIPPED, []),
        (ON_SECRETS, ["configuration-unknown"]),
        (ANOTHER, ["configuration-unknown"]),
        (ANOTHER | {"webhooks": []}, ["configuration-empty"]),
        (ANOTHER | {"webhooks": [webhook(rules=[])]}, ["configuration-empty"]),
    ],
)
def test_a_configuration_is_recorded_unless_it_is_as_the_input_has_it(install, live, expected):
    assert kinds_recorded([install], live) == expected


def test_a_configuration_of_the_earlier_version_is_known(install):
    earlier = replace(install, documents=[install.webhooks[0].configuration.with_obj(ANOTHER)])
    assert kinds_recorded([earlier, install], ANOTHER) == []


@pytest.mark.parametrize(("live", "is_recorded"), [(SHIPPED, False), (WITH_A_SECOND_WEBHOOK, True)])
def test_after_discovery_only_a_new_webhook_is_recorded(install, live, is_recorded):
    assert bool(kinds_recorded([with_registered_webhooks(install, [ON_SECRETS])], live)) == is_recorded


@pytest.mark.parametrize(("manager", "is_recorded"), [(labels.ENFORCER_FIELD_MANAGER, False), ("operator", True)])
def test_the_selector_of_hookraces_enforcer_is_not_taken_for_the_servers(install, manager, is_recorded):
    change = events.ConfigurationChanged(field="namespaceSelector", manager=manager, **events.about(SHIPPED))
    assert bool(kinds_recorded([install], WITH_A_SELECTOR, change)) == is_recorded


def test_a_server_gets_time_to_register_after_it_has_become_ready(install):
    recorder = Recorder("lab", {}, records_whole_cluster=True)
    recorder.add(events.PodReady(t=100), events.ReleaseUp(t=102), events.PodReady(t=200))
    assert end_of_registration(recorder, [install]) == 105
    assert end_of_registration(recorder, [with_registered_webhooks(install, [])]) == 0
