"""What keeps a sync from starting or from reaching its next wave, and how a failed sync is retried."""

import pytest
from unit.fakes.api import call_failure
from unit.installers.bench import NAMESPACE, TIMEOUT, annotated, config_map
from unit.samples import crd, obj, service

from hookrace.core import events
from hookrace.driver.scenario_errors import WaitFailed
from hookrace.installers.argocd.policy import ApplicationPolicy
from hookrace.installers.argocd.sync_annotations import HOOK, SYNC_OPTIONS, WAVE
from hookrace.installers.argocd.tool import ARGO_CD

SKIP = "SkipDryRunOnMissingResource=true"
LATE = config_map("late", {WAVE: "2"})
WIDGET = obj("example.com/v1", "Widget", "a", NAMESPACE)
TEMPLATE = obj("templates.acme.example/v1", "Template", "t", spec={"crd": {"spec": {"names": {"kind": "Rule"}}}})
DEFINITION = TEMPLATE | {"spec": {"group": "rules.acme.example", "claimNames": {"kind": "Rule"}}}
RULE = obj("rules.acme.example/v1", "Rule", "r")


@pytest.fixture
def supplied_kinds(bench):
    bench.server.serve_kind("templates.acme.example/v1", "Template", namespaced=False)
    bench.server.serve_kind("rules.acme.example/v1", "Rule", namespaced=False)


def test_each_retry_starts_again_with_the_pre_sync_hooks(bench):
    bench.server.fail("apply", "Service", call_failure(), times=1)
    on_failure = config_map("on-failure", {HOOK: "PreSync", "helm.sh/hook-delete-policy": "hook-failed"})
    bench.install(bench.installer(ARGO_CD, config_map("hook", {HOOK: "PreSync"}), on_failure, service()))
    assert bench.kubectl_runs() == [["ConfigMap/hook", "ConfigMap/on-failure"], ["Service/guard"]] * 2
    deletions = [request.name for request in bench.server.requests_for("delete", "ConfigMap") if request.code == 200]
    assert deletions == ["on-failure", "hook"]


def test_the_waves_of_a_sync_share_its_retries(bench):
    bench.server.fail("apply", "Service", call_failure(), times=2)
    bench.server.fail("apply", "ConfigMap", call_failure(), times=1)
    bench.install(bench.installer(ARGO_CD, service(), LATE, sync_policy=ApplicationPolicy(retry_seconds=5)))
    assert [failure.subject for failure in bench.events(events.ToolFailed)] == ["ConfigMap/late"]


@pytest.mark.parametrize(
    ("own_options", "policy", "starts"),
    [
        ("", ApplicationPolicy(), False),
        (SKIP, ApplicationPolicy(), True),
        ("", ApplicationPolicy(sync_options=[SKIP]), True),
        ("", ApplicationPolicy(sync_options=[SKIP], version=(3, 0)), False),
    ],
)
def test_nothing_is_applied_while_a_kind_is_unknown(bench, own_options, policy, starts):
    bench.clock.call_later(9, lambda: bench.server.serve_kind("example.com/v1", "Widget"))
    widget = annotated(WIDGET, {WAVE: "1", SYNC_OPTIONS: own_options})
    bench.install(bench.installer(ARGO_CD, service(), widget, sync_policy=policy))
    assert (bench.kubectl_calls[0].at < 9, bench.server.names("Widget")) == (starts, ["a"])


def test_a_manual_sync_waits_for_the_applications_own_crd(bench):
    bench.server.fail("apply", "Widget", code=404, message="could not find the requested resource", times=1)
    bench.install(bench.installer(ARGO_CD, WIDGET, crd(), sync_policy=ApplicationPolicy(retry_seconds=0)))
    assert (bench.server.names("Widget"), bench.events(events.ToolFailed)) == (["a"], [])


def test_a_kind_that_stays_unknown_is_rejected_and_the_rest_is_installed(bench):
    bench.install(bench.installer(ARGO_CD, WIDGET, service()))
    assert [rejection.subject for rejection in bench.events(events.ObjectRejected)] == ["Widget/a"]
    assert bench.kubectl_runs() == [["Service/guard"]]


@pytest.mark.usefixtures("supplied_kinds")
@pytest.mark.parametrize("definition", [TEMPLATE, DEFINITION])
@pytest.mark.parametrize(
    ("options", "wave", "retry_seconds", "failure"),
    [
        ("", 1, 310, events.ObjectRejected),
        (SKIP, -1, 310, events.ObjectRejected),
        (SKIP, 0, 0, events.ToolFailed),
        (SKIP, 0, 310, None),
        (SKIP, 1, 0, None),
    ],
)
def test_a_kind_that_an_operator_makes_exists_only_after_its_definition(
    bench, definition, options, wave, retry_seconds, failure
):
    rule = annotated(RULE, {WAVE: str(wave), SYNC_OPTIONS: options})
    bench.install(
        bench.installer(ARGO_CD, definition, rule, sync_policy=ApplicationPolicy(retry_seconds=retry_seconds))
    )
    recorded = [model for model in (events.ObjectRejected, events.ToolFailed) if bench.events(model)]
    assert recorded == ([failure] if failure else [])
    assert bool(bench.server.names("Rule")) == (failure is not events.ObjectRejected)


@pytest.mark.usefixtures("supplied_kinds")
def test_an_object_waits_for_its_definition_as_long_as_a_webhook_refuses_the_definition(bench):
    bench.server.fail("apply", "Template", call_failure(), times=12)
    bench.install(bench.installer(ARGO_CD, TEMPLATE, annotated(RULE, {SYNC_OPTIONS: SKIP})))
    assert (bench.server.names("Rule"), bench.events(events.ObjectRejected)) == (["r"], [])


@pytest.mark.usefixtures("supplied_kinds")
@pytest.mark.parametrize(("existing", "failing"), [([], ["Rule"]), ([TEMPLATE], [])])
def test_an_upgrade_fails_only_if_the_definition_is_new_too(bench, existing, failing):
    bench.add(*existing)
    errors = bench.installer(ARGO_CD, TEMPLATE, RULE).upgrade([], TIMEOUT)
    assert [error.document.ref.kind for error in errors] == failing


def api_service(namespace):
    spec = {"service": {"name": "guard", "namespace": namespace}}
    return obj("apiregistration.k8s.io/v1", "APIService", "v1.stats.example.com", spec=spec)


def autoscaler(api_version):
    spec = {"scaleTargetRef": {"apiVersion": api_version, "kind": "Deployment", "name": "a"}}
    return obj("autoscaling/v2", "HorizontalPodAutoscaler", "a", NAMESPACE, spec=spec)


@pytest.mark.parametrize("unhealthy", [api_service(NAMESPACE), autoscaler("apps/v1")])
def test_what_needs_a_later_wave_stalls_the_sync(bench, unhealthy):
    with pytest.raises(WaitFailed):
        bench.install(bench.installer(ARGO_CD, unhealthy, annotated(service(), {WAVE: "1"})))
    assert [stalled.ref.kind for stalled in bench.events(events.SyncStalled)] == [unhealthy["kind"]]


@pytest.mark.parametrize(
    ("untested", "what"),
    [
        (api_service("elsewhere"), "APIService/v1.stats.example.com"),
        (autoscaler("example.com/v1"), "Argo CD's health check for HorizontalPodAutoscaler"),
        (WIDGET, "Argo CD's health check for Widget"),
        (service(), "Argo CD's health check for Service"),
    ],
)
def test_what_counts_as_healthy_without_a_check_is_named(bench, untested, what):
    bench.server.serve_kind("example.com/v1", "Widget")
    policy = ApplicationPolicy(kinds_with_custom_health_checks=[("", "Serv*")])
    bench.install(bench.installer(ARGO_CD, untested, config_map("plain"), LATE, sync_policy=policy))
    assert [event.what for event in bench.events(events.NotTried)] == [what]
