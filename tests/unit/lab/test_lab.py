"""The lab's verbs for a scenario's own objects."""

import pytest
from unit.fakes.api import denial

from hookrace import Subject
from hookrace.core import events
from hookrace.core.errors import InputError, MachineError
from hookrace.core.kube import name_of, reference
from hookrace.driver.scenario_errors import ScenarioSkipped, WaitFailed

SETTINGS = reference("v1", "ConfigMap", "settings")


def positions(bench, *models):
    kinds = [type(event) for event in bench.recorder.recorded_events]
    return [kinds.index(model) for model in models]


def test_a_verified_install_holds_the_workload_back_until_the_webhook_mutates(bench):
    lab = bench.lab
    lab.install([*lab.webhook().objects, *lab.workload()], "verified")
    lab.wait_for_rollouts()
    assert bench.events(events.Admission) == []
    ready, registered = positions(bench, events.PodReady, events.ConfigurationWritten)
    assert ready < registered
    assert len(bench.kubernetes.pods("tolerant")) == 1


def test_registering_first_lets_the_webhook_refuse_the_workloads_pods(bench):
    lab = bench.lab
    lab.install([*lab.webhook().objects, *lab.workload()], "register-first")
    lab.wait_for_rollouts()
    assert {request.result for request in bench.events(events.Admission)} == {"refused"}
    assert bench.missed_waits == []


def test_a_validating_webhook_is_proved_by_the_call_counters(bench):
    installed = bench.lab.install(bench.lab.webhook(validating=True).objects, "verified")
    assert len(installed.exercised) == 1


def test_the_toy_subject_answers_and_gets_a_workload(bench):
    installed = bench.lab.install(Subject())
    bench.lab.start_workload(Subject(), until_admitted=True)
    assert len(installed.exercised) == 1
    assert [pod.lane for pod in bench.events(events.PodCreated)] == ["webhook", "workload"]


def test_a_scenarios_own_objects_cannot_be_upgraded(bench):
    with pytest.raises(InputError):
        bench.lab.restore(Subject()).upgrade(Subject())


def test_an_unknown_ordering_is_an_input_error(bench):
    with pytest.raises(InputError, match="sideways"):
        bench.lab.install([SETTINGS], "sideways")


def test_a_rollout_that_never_ends_misses_the_deadline(bench):
    bench.kubernetes.start_seconds["tolerant"] = None
    bench.lab.apply(*bench.lab.workload())
    bench.lab.set_deadline(5, from_now=True)
    with pytest.raises(WaitFailed):
        bench.lab.wait_for_rollouts()
    assert bench.missed_waits == [("ready", "Deployment/tolerant")]
    assert 5 < bench.lab.now < 6


def test_a_webhook_is_scaled_down_and_up(bench):
    lab, webhook = bench.lab, bench.lab.webhook()
    lab.install(webhook.objects)
    lab.settle(webhook)
    lab.scale(webhook.deployment, 0)
    lab.wait_for_endpoints(webhook.service, 0)
    assert lab.dry_run(lab.pod()).code == 500
    lab.scale(webhook.deployment, 1)
    lab.wait_ready(webhook.deployment, timeout=10)
    lab.wait_until_mutating(timeout=10)
    assert lab.dry_run(lab.pod()).code == 200
    assert len(lab.webhook_logs()) == 1


def test_steady_requests_keep_their_rate(bench):
    with bench.lab.steady_requests(per_second=8):
        bench.clock.wait_for_sleepers(4)
        bench.lab.observe(2)
    (ended,) = bench.events(events.SteadyRequestsEnded)
    assert ended.sent == len(bench.server.requests_for("create", "Pod")) == pytest.approx(16, abs=2)


def test_an_object_is_written_changed_and_deleted(bench):
    lab = bench.lab
    assert lab.try_write("create", SETTINGS)
    lab.patch(SETTINGS, {"data": {"colour": "red"}})
    assert lab.get(SETTINGS)["data"] == {"colour": "red"}
    lab.delete(SETTINGS)
    lab.wait_until_gone(SETTINGS)
    assert lab.get(SETTINGS) is None


def test_another_field_manager_gets_its_refusal_back(bench):
    bench.server.fail("apply", "ConfigMap", denial(), times=1)
    assert [bench.lab.write_as("flux", SETTINGS).code for _ in range(2)] == [400, 200]
    assert bench.server.requests_for("apply", "ConfigMap")[-1].query == {"fieldManager": "flux", "force": "false"}


def test_a_scenario_sees_events_on_the_timelines_clock(bench):
    bench.lab.apply(SETTINGS)
    bench.clock.call_later(3, lambda: bench.lab.record("action", "something"))
    bench.lab.wait_for("action", timeout=10)
    assert [(event.t, event.text) for event in bench.lab.events("action")] == [(3, "something")]


@pytest.mark.parametrize(("kind", "fields"), [("no-such-kind", {}), ("action", {"colour": "red"})])
def test_a_mistyped_event_is_an_input_error(bench, kind, fields):
    with pytest.raises(InputError):
        bench.lab.record(kind, "text", **fields)


def test_a_phase_holds_only_the_events_of_its_block(bench):
    bench.lab.declare_racy("before")
    with bench.lab.phase("middle"):
        bench.lab.declare_racy("inside")
    bench.lab.observe(1)
    bench.lab.declare_racy("after")
    assert [event.text for event in bench.lifecycle.timeline().phase("middle").events(events.DeclaredRacy)] == [
        "inside"
    ]


def test_a_failure_of_the_scenarios_controller_ends_the_scenario(bench):
    def reconcile():
        raise MachineError("it broke")

    bench.lab.start_controller(reconcile)
    with pytest.raises(MachineError, match="it broke"):
        bench.lab.wait_until(lambda: False, "nothing", timeout=1e9, poll=0.1)


def test_a_scenario_can_skip_itself(bench):
    with pytest.raises(ScenarioSkipped, match="nothing to test"):
        bench.lab.skip("nothing to test")


def test_only_an_exclusive_lab_reaches_its_nodes(make_bench):
    exclusive, shared = make_bench(workers=1), make_bench(exclusive=False)
    exclusive.engine.on("uptime", "3 days")
    assert [node.run("uptime") for node in exclusive.lab.nodes] == ["3 days", "3 days"]
    with pytest.raises(InputError, match="exclusive=True"):
        _ = shared.lab.nodes


def test_a_manifest_is_loaded_with_the_labs_names(bench, tmp_path):
    path = tmp_path / "template.yaml"
    path.write_text("apiVersion: v1\nkind: ConfigMap\nmetadata: {name: '${colour}-${id}', namespace: '${namespace}'}")
    (obj,) = bench.lab.load(path, colour="red")
    assert name_of(obj) == f"red-{bench.lab.namespace.removesuffix('-app')}"
