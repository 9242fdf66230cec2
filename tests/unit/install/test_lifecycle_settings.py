import pytest
from unit.samples import obj, workload

from hookrace.install.lifecycle_settings import lifecycle_settings_of, pre_stop_seconds, shutdown_delay
from hookrace.install.scenario_objects import manifest_of


def settings_of(server, *others):
    return lifecycle_settings_of(
        manifest_of([server, *others]), server, server["spec"]["template"]["spec"]["containers"][0]
    )


def pre_stop(*command):
    return {"lifecycle": {"preStop": {"exec": {"command": list(command)}}}}


@pytest.mark.parametrize(
    ("container", "seconds"),
    [
        ({"lifecycle": {"preStop": {"sleep": {"seconds": 4}}}}, 4),
        (pre_stop("sh", "-c", "sleep 1m30s"), 90),
        (pre_stop("python", "-c", "time.sleep(2.5)"), 2.5),
        (pre_stop("sleep", "5fortnights"), None),
        (pre_stop("/drain"), None),
        ({}, None),
    ],
)
def test_the_length_of_a_pre_stop_hook_is_read_where_it_is_plain(container, seconds):
    assert pre_stop_seconds(container) == seconds


def test_a_server_keeps_serving_for_its_hook_and_its_delay_but_not_past_its_grace_period():
    container = pre_stop("sleep", "5") | {"args": ["--shutdown-delay-duration=10s"]}
    assert shutdown_delay(container) == 10
    assert settings_of(workload(container=container)).serving_seconds_after_deletion == 15
    assert (
        settings_of(
            workload(container=container, pod={"terminationGracePeriodSeconds": 8})
        ).serving_seconds_after_deletion
        == 8
    )


def test_the_time_to_start_adds_up_the_probes_and_min_ready_seconds():
    probes = {"readinessProbe": {"initialDelaySeconds": 3}, "startupProbe": {"periodSeconds": 2}}
    assert settings_of(workload(container=probes, minReadySeconds=1)).start_seconds == 1 + (3 + 10) + 2 * 3


@pytest.mark.parametrize(
    ("spec", "keeps_a_pod"),
    [
        ({}, True),
        ({"strategy": {"type": "Recreate"}}, False),
        ({"strategy": {"rollingUpdate": {"maxUnavailable": 1}}}, False),
        ({"strategy": {"rollingUpdate": {"maxSurge": 0}}}, False),
        ({"replicas": 2, "strategy": {"rollingUpdate": {"maxUnavailable": "50%"}}}, True),
        ({"kind": "StatefulSet"}, False),
        ({"kind": "DaemonSet"}, True),
    ],
)
def test_whether_a_rollout_keeps_a_pod_ready(spec, keeps_a_pod):
    assert settings_of(workload(**spec)).rollout_keeps_a_pod_ready == keeps_a_pod


@pytest.mark.parametrize(
    ("server", "immediate_shutdown_reason"),
    [
        (workload(), False),
        (workload(pod={"terminationGracePeriodSeconds": 0}), True),
        (workload(container={"args": ["--shutdown-delay=0"]}), True),
        (workload(container={"args": ["--health-probe-bind-address=:8081"]}), True),
        (workload(replicas=2), True),
        (workload(replicas=2, container=pre_stop("/drain")), False),
        (workload(replicas=2, pod={"terminationGracePeriodSeconds": 60}), False),
    ],
)
def test_whether_the_input_shows_that_a_server_stops_at_once(server, immediate_shutdown_reason):
    assert bool(settings_of(server).immediate_shutdown_reason) == immediate_shutdown_reason


@pytest.mark.parametrize(
    ("namespace", "app", "applies"), [("guard", "guard", True), ("a", "guard", False), ("guard", "a", False)]
)
def test_a_budget_applies_to_the_pods_that_it_selects_in_its_namespace(namespace, app, applies):
    budget = obj("policy/v1", "PodDisruptionBudget", "b", namespace, spec={"selector": {"matchLabels": {"app": app}}})
    assert settings_of(workload(), budget).has_disruption_budget == applies
