"""Each known cause is provoked on a real cluster, and must be diagnosed from the timeline alone."""

import pytest
from e2e.outcome_queries import admission_attempts, events

from hookrace import Choice, scenario


def install_webhook(lab, webhook, ordering="cert-first", **settle_options):
    lab.install(webhook.objects, ordering)
    if ordering != "register-first":
        lab.settle(webhook, **settle_options)


def create_pod_once_reachable(lab):
    """Without aggregator routing, kube-proxy may not have the endpoint yet, which would be a second fault."""

    def reached():
        lab.try_write("pod", lab.pod(f"pod-{len(lab.events('write'))}"))
        return "dial tcp" not in lab.events("write")[-1].text

    lab.wait_until(reached, "a call to reach the pod", poll=1)


def not_ready(lab):
    install_webhook(lab, lab.webhook(startup_delay=10), "register-first")
    lab.try_write("pod", lab.pod())


def certificate_late(lab):
    lab.delay_certificates(9)
    install_webhook(lab, lab.webhook(), "register-first")
    lab.try_write("pod", lab.pod())


def bundle_mismatch(lab):
    webhook = lab.webhook()
    del webhook.configuration["metadata"]["annotations"]
    install_webhook(lab, webhook)
    create_pod_once_reachable(lab)


def expired(lab):
    webhook = lab.webhook()
    webhook.certificate["spec"]["duration"] = "1ms"
    install_webhook(lab, webhook)
    create_pod_once_reachable(lab)


def wrong_name(lab):
    webhook = lab.webhook()
    webhook.certificate["spec"]["dnsNames"] = ["webhook.elsewhere.svc"]
    install_webhook(lab, webhook)
    create_pod_once_reachable(lab)


def timeout(lab):
    install_webhook(lab, lab.webhook(latency=30, timeout=2))
    create_pod_once_reachable(lab)


def service_missing(lab):
    lab.install([lab.webhook().configuration], "register-first")
    lab.try_write("pod", lab.pod())


def self_deadlock(lab):
    webhook = lab.webhook()
    del webhook.entry["namespaceSelector"], webhook.entry["objectSelector"]
    install_webhook(lab, webhook, "register-first")
    lab.wait_until(lambda: any(event.bad for event in lab.events("rollout-condition")), "a refusal")
    lab.set_deadline(5, from_now=True)


def not_registered(lab):
    lab.install(lab.workload(), "cert-first")
    install_webhook(lab, lab.webhook())


def denied(lab):
    lab.install(lab.webhook().objects)
    validator = lab.webhook(validating=True).configuration
    lab.apply(validator)
    lab.wait_in_force(validator, with_bundle=True)
    pod = lab.pod()
    pod["metadata"]["labels"]["hookrace.dev/deny"] = "true"
    lab.try_write("pod", pod)


def workload_crashes(lab):
    lab.install(lab.webhook().objects)
    lab.apply(*lab.workload("crashes"))
    lab.wait_for("container-restarted")
    lab.set_deadline(1, from_now=True)


STEPS_BY_CAUSE = {
    "webhook-not-ready": not_ready,
    "certificate-late": certificate_late,
    "ca-bundle-mismatch": bundle_mismatch,
    "certificate-expired": expired,
    "certificate-wrong-name": wrong_name,
    "webhook-timeout": timeout,
    "service-missing": service_missing,
    "self-deadlock": self_deadlock,
    "not-registered": not_registered,
    "denied": denied,
    "unknown": workload_crashes,
}


def provoke(lab, cause):
    STEPS_BY_CAUSE[cause](lab)


direct = scenario("planted-direct", cause=Choice(*STEPS_BY_CAUSE), aggregator_routing=True, expected_seconds=12)(
    provoke
)
proxied = scenario("planted-proxied", cause=Choice(*STEPS_BY_CAUSE), aggregator_routing=False, expected_seconds=12)(
    provoke
)


@pytest.mark.long
@pytest.mark.hookrace(direct)
@pytest.mark.hookrace(proxied)
def test_the_provoked_cause_is_diagnosed(outcome):
    assert outcome.cause.id == outcome.params["cause"]
    assert outcome.cause.summary and outcome.cause.fix
    assert any(outcome.timeline[index].bad for index in outcome.cause.evidence)


@pytest.mark.long
@pytest.mark.hookrace(direct, cause="webhook-not-ready")
@pytest.mark.hookrace(proxied, cause="webhook-not-ready")
def test_aggregator_routing_and_kube_proxy_give_different_errors(outcome):
    error = admission_attempts(outcome, "refused")[0].data["error"]
    assert ("no endpoints available" if outcome.scenario == "planted-direct" else "dial tcp") in error


@pytest.mark.long
@pytest.mark.hookrace(direct, cause="unknown")
def test_a_workloads_own_crash_is_not_blamed_on_the_webhook(outcome):
    assert {(restart.exit_code, restart.blamed_on_webhook) for restart in outcome.restarts} == {(7, False)}
    assert outcome.restarts[0].log == ["fatal: this workload has a bug of its own"]
    assert events(outcome, "pod-created", "workload")[0].data["mutated"]
