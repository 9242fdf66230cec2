"""What the timeline and the saved files must contain, and the secrets that they must not contain."""

import threading

import pytest
from e2e.outcome_queries import events

from hookrace import Choice, assert_no_crashing_pods, scenario
from hookrace.cluster.api import Api
from hookrace.cluster.transport import HttpTransport
from hookrace.core.kube import reference
from hookrace.core.polling import poll
from hookrace.recording.watch import Watch

PASSWORD = "correct-horse-battery"
NOISY_PROGRAM = """
import os, sys, time
for _ in range(5000): print("x" * 10_000)
print("the password is", os.environ["FROM_SECRET"])
print(open("/var/run/secrets/kubernetes.io/serviceaccount/token").read())
print("::error::<script>\\x1b[31m last", 6 * 7)
sys.exit(5)
"""


@scenario("noisy-exits", expected_seconds=40)
def noisy_exits(lab):
    def container(name, code, **fields):
        return {"name": name, "image": lab.image, "command": ["python3", "-c", code], **fields}

    first_run_prelude = (
        "import os, sys, time; first = not os.path.exists('/state/{0}'); open('/state/{0}', 'w'); print('{0} ran'); "
    )
    state = {"volumeMounts": [{"name": "state", "mountPath": "/state"}]}
    secret = {"name": "FROM_SECRET", "valueFrom": {"secretKeyRef": {"name": "password", "key": "password"}}}
    spec = {
        "volumes": [{"name": "state", "emptyDir": {}}],
        "initContainers": [
            container("init", first_run_prelude.format("init") + "sys.exit(11 * first)", **state),
            container(
                "sidecar",
                first_run_prelude.format("sidecar") + "time.sleep(3 if first else 999); sys.exit(12)",
                restartPolicy="Always",
                **state,
            ),
        ],
        "containers": [
            container(
                "app",
                first_run_prelude.format("app") + f"exec({NOISY_PROGRAM!r}) if first else time.sleep(999)",
                env=[secret],
                **state,
            )
        ],
    }
    lab.apply(
        {"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "password"}, "stringData": {"password": PASSWORD}}
    )
    lab.apply(
        {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "noisy", "labels": {"app": "noisy"}}, "spec": spec}
    )
    lab.wait_for("container-restarted", count=3)


@pytest.mark.hookrace(noisy_exits)
def test_every_kind_of_container_has_its_exit_recorded(outcome):
    assert {restart.container: restart.exit_code for restart in outcome.restarts} == {
        "init": 11,
        "sidecar": 12,
        "app": 5,
    }
    logs = {restart.container: restart.log for restart in outcome.restarts}
    assert (logs["init"], logs["sidecar"]) == (["init ran"], ["sidecar ran"])
    assert logs["app"][-1].endswith("last 42")  # words that the pod's own command holds are hidden
    assert len(events(outcome, "container-exited")) == 4  # the init container's second run, which succeeds
    with pytest.raises(AssertionError, match=r"(?s)noisy/sidecar.*exit code 12 \(Error\).*sidecar ran"):
        assert_no_crashing_pods(outcome)
    assert_no_crashing_pods(outcome, allow={"noisy": 1})


@pytest.mark.hookrace(noisy_exits)
def test_a_50_mb_log_and_its_secrets_stay_out_of_the_result(outcome):
    saved = outcome.model_dump_json()
    assert "the password is [redacted]" in saved
    assert PASSWORD not in saved
    assert "eyJ" not in saved
    assert len(saved) < 1_000_000
    assert {"objects.json", "events.txt"} <= outcome.files.keys()


def test_a_watch_resumes_after_a_410_and_marks_the_gap(hookrace_cluster):
    issuer = reference("cert-manager.io/v1", "ClusterIssuer", "made-in-the-gap")
    seen, gaps, closed = [], [], threading.Event()

    class ApiWhoseFirstWatchExpires(Api):
        is_first_watch = True

        def watch(self, path, resource_version):
            if self.is_first_watch:
                self.is_first_watch = False
                self.apply(issuer)  # after the first list, so only a second list can show it
                resource_version = "1"  # older than the kind itself
            return super().watch(path, resource_version)

    class Sink:
        def deliver_change(self, obj, *, gone):
            seen.append(obj["metadata"]["name"])

        def report_watch_gap(self, kind, since, why):
            gaps.append(why)

    api = ApiWhoseFirstWatchExpires(HttpTransport(hookrace_cluster.kubeconfig))
    watch = Watch(api, "cert-manager.io/v1", "ClusterIssuer", Sink())
    threading.Thread(target=watch.run, args=(closed,), daemon=True).start()
    try:
        poll(lambda: gaps and "made-in-the-gap" in seen, "the watch to recover", 30)
    finally:
        closed.set()
        api.delete(issuer)
    assert "too old resource version" in gaps[0]


@scenario("own-marker", marker=Choice("hookrace-identity-token", "never-injected"), expected_seconds=5)
def own_marker(lab, marker):
    lab.expect_injection(marker)
    webhook = lab.webhook()
    lab.install(webhook.objects, "cert-first")
    lab.settle(webhook)
    lab.apply(*lab.workload())


@pytest.mark.hookrace(own_marker)
def test_a_scenario_chooses_what_counts_as_mutated(outcome):
    injected = outcome.params["marker"] == "hookrace-identity-token"
    assert (outcome.admission.mutated, outcome.admission.unmutated) == ((1, 0) if injected else (0, 1))
