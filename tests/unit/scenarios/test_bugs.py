"""The reproductions of real bugs. Most need what the simulated cluster lacks, so their calls are recorded."""

import base64
import copy
import json
from types import SimpleNamespace

import pytest
from unit.scenarios.harness import names, run, server_args

from hookrace.core import events
from hookrace.driver.writer import Reply
from hookrace.scenarios.bugs.selector_fight import SampleOperator
from webhook_server.decisions import MODES, answer


@pytest.mark.parametrize(
    ("ordering", "written"),
    [
        ("same-phase", ["Deployment", "Certificate"]),
        ("cert-first", ["Certificate", "Deployment"]),
    ],
)
def test_cert_phase_writes_the_deployment_before_its_certificate_only_in_the_bug(bench, ordering, written):
    kinds = []
    for kind in written:
        bench.server.after("apply", kind, lambda obj: kinds.append(obj["kind"]))
    run("cert-phase", bench.lab, ordering=ordering)
    assert kinds == written
    assert bench.events(events.DeadlineMissed) == []


@pytest.mark.parametrize(("pinned", "attempts_needed"), [("yes", 6), ("no", 0)])
def test_cert_phase_withholds_the_secret_until_the_due_mount_attempts_have_failed(recording, pinned, attempts_needed):
    run("cert-phase", recording.lab, cert_lag=17, pinned=pinned)
    may_issue = recording.calls("delay_certificates")[0].kwargs["and_until"]
    assert may_issue(), "if the Certificate comes first, no pod ever tries the mount"
    recording.add_event("rollout-started")
    for _ in range(attempts_needed):
        assert not may_issue()
        recording.add_event("mount-failed")
    assert may_issue()


def run_bootstrap_deadlock(recording, *, design="reject", may_approve=True):
    worker = SimpleNamespace(name="worker", run=recording.step("worker.run"))
    recording.lab.nodes = [SimpleNamespace(name="control-plane"), worker]
    recording.returns["dry_run"] = Reply({"status": {"allowed": may_approve}})
    recording.add_event("node-joined")  # from the cluster's boot
    run("bootstrap-deadlock", recording.lab, design=design)


@pytest.mark.parametrize(
    ("design", "mode"),
    [
        ("reject", "reject-without-nodes"),
        ("allow-unmutated", "skip-without-nodes"),
        ("decide-without-nodes", "identity"),
    ],
)
def test_bootstrap_deadlock_applies_the_approver_while_the_worker_waits_to_join(recording, design, mode):
    run_bootstrap_deadlock(recording, design=design)
    assert recording.order_of("worker.run", "install", "apply", "wait_for", "wait_until") == [
        "worker.run",
        "install",
        "apply",
        "worker.run",
        "wait_for",
        "apply",
        "wait_until",
        "apply",
    ]
    assert [call.args[0]["kind"] for call in recording.calls("delete")] == ["ClusterRoleBinding", "Node"]
    assert names(call.args[0] for call in recording.calls("apply"))[1:] == ["approver", "latecomer"]
    assert mode in MODES and f"--mode={mode}" in server_args(recording.installed[0])


def test_bootstrap_deadlock_waits_for_a_new_join_with_the_token_that_it_created(recording):
    run_bootstrap_deadlock(recording)
    token = recording.calls("apply")[0].args[0]["stringData"]
    kubeconfig = json.loads(recording.calls("worker.run")[1].kwargs["stdin"])
    assert kubeconfig["users"][0]["user"]["token"] == f"{token['token-id']}.{token['token-secret']}"
    (has_joined,) = recording.conditions
    assert not has_joined()
    recording.add_event("node-joined")
    assert has_joined()


@pytest.mark.parametrize("may_approve", [True, False])
def test_bootstrap_deadlock_records_the_approver_only_if_rbac_allows_it_to_approve(recording, may_approve):
    run_bootstrap_deadlock(recording, may_approve=may_approve)
    assert ("can-approve" in [call.args[0] for call in recording.calls("record")]) == may_approve


def validation_rules(crd):
    schema = crd["spec"]["versions"][0]["schema"]["openAPIV3Schema"]
    rules = schema["properties"]["spec"]["properties"]["private"].get("x-kubernetes-validations", [])
    return [rule["rule"] for rule in rules]


@pytest.mark.parametrize(("rules", "defeats_ratcheting"), [("tightened", False), ("never-ratcheted", True)])
def test_schema_tightening_stores_the_invalid_object_before_the_rules_change(recording, rules, defeats_ratcheting):
    run("schema-tightening", recording.lab, rules=rules)
    assert recording.steps == ["install", "apply", "install", "wait_until", *["try_write"] * 6]
    (original,), (tightened,) = recording.installed
    added_rules = set(validation_rules(tightened)) - set(validation_rules(original))
    assert any("has(self.privateLink)" in rule for rule in added_rules)
    assert any("has(self.privateLink)" in rule and "oldSelf" in rule for rule in added_rules) == defeats_ratcheting
    (rules_apply,) = recording.conditions
    for code in (200, 422):
        recording.returns["dry_run"] = Reply(None, code)
        assert rules_apply() == (code == 422)


def test_the_control_of_schema_tightening_makes_the_same_writes_under_the_old_rules(recording):
    run("schema-tightening", recording.lab, rules="unchanged")
    assert recording.steps == ["install", "apply", *["try_write"] * 6]
    # An earlier repair would make the stored object valid for the writes after it.
    assert recording.calls("try_write")[-1].args[0] == "repair"


@pytest.mark.parametrize(("decided_by", "denied"), [("environment", ["self-managed"]), ("object", [])])
def test_mixed_topology_denies_the_self_managed_cluster_only_in_the_bug(recording, monkeypatch, decided_by, denied):
    def ask_the_real_webhook(label, cluster):
        (deployment,) = [obj for obj in recording.installed[1] if obj["kind"] == "Deployment"]
        (container,) = deployment["spec"]["template"]["spec"]["containers"]
        for variable in container["env"]:
            monkeypatch.setenv(variable["name"], variable["value"])
        review = {"apiVersion": "v1", "kind": "AdmissionReview", "request": {"uid": label, "object": cluster}}
        return answer(container["args"][-1].removeprefix("--mode="), "/validate", review)["response"]["allowed"]

    recording.returns["try_write"] = ask_the_real_webhook
    run("mixed-topology", recording.lab, decided_by=decided_by)
    assert names(recording.calls("apply")[0].args) == denied


def edited_by_the_enforcer(configuration):
    live = copy.deepcopy(configuration)
    live["webhooks"][0]["namespaceSelector"]["matchExpressions"] = [{"key": "control-plane", "operator": "Exists"}]
    return live


@pytest.mark.parametrize(("design", "overwrites"), [("overwrite", True), ("keep-live-selector", False)])
def test_selector_fight_ends_only_if_the_operator_accepts_the_enforcers_selector(recording, design, overwrites):
    recording.returns["start_enforcer"] = SimpleNamespace(is_satisfied=lambda live: True)
    run("selector-fight", recording.lab, design=design)
    configuration = recording.installed[0][-1]
    recording.lab.get.return_value = edited_by_the_enforcer(configuration)
    (reconcile,) = recording.calls("start_controller")[0].args
    reconcile()
    assert [call.args[1] for call in recording.calls("write_as")] == ([configuration] if overwrites else [])
    (both_are_satisfied,) = recording.conditions
    assert both_are_satisfied() != overwrites


@pytest.mark.parametrize(("opt_out_by", "field"), [("label", "labels"), ("annotation", "annotations")])
def test_selector_fight_opts_out_before_the_enforcer_starts(recording, opt_out_by, field):
    run("selector-fight", recording.lab, design="opt-out", opt_out_by=opt_out_by)
    assert recording.installed[0][-1]["metadata"][field]["admissions.enforcer/disabled"] == "true"
    assert recording.order_of("install", "start_enforcer") == ["install", "install", "start_enforcer"]


@pytest.mark.parametrize("has_conflict", [True, False])
def test_an_operator_that_uses_server_side_apply_is_satisfied_only_after_a_successful_apply(recording, has_conflict):
    desired = recording.lab.webhook().configuration
    live = recording.lab.get.return_value = edited_by_the_enforcer(desired)
    recording.returns["write_as"] = Reply(None, 409) if has_conflict else Reply(live)
    operator = SampleOperator(recording.lab, desired, "server-side-apply")
    operator.reconcile()
    first_write = recording.calls("write_as")[0]
    assert first_write.args[1] == desired and not first_write.kwargs.get("update")
    assert operator.is_satisfied(live) != has_conflict


def run_sidecar_race(recording, **params):
    """Return the steps after the warm-up, in which `install` installs the webhook configuration."""
    sidecar = SimpleNamespace(remove_file=recording.step("start_listening"), log=lambda: "")
    recording.returns["add_api_server_sidecar"] = sidecar
    run("sidecar-race", recording.lab, **params)
    assert names(recording.installed[0]) == ["warm-up"]
    return recording.order_of("install", "apply", "start_listening")[1:]


@pytest.mark.parametrize(
    ("params", "steps"),
    [
        ({"design": "fail"}, ["install", "apply", "start_listening"]),
        ({"design": "register-when-ready"}, ["start_listening", "install", "apply"]),
        (
            {"design": "register-when-ready", "workload_start": "at-once"},
            ["apply", "start_listening", "install", "apply"],
        ),
    ],
)
def test_sidecar_race_registers_the_webhook_before_it_listens_only_in_the_bug(recording, params, steps):
    assert run_sidecar_race(recording, **params) == steps


@pytest.mark.parametrize(
    ("design", "failure_policy", "is_native", "has_startup_probe"),
    [
        ("fail", "Fail", False, False),
        ("ignore", "Ignore", False, False),
        ("native-sidecar", "Fail", True, False),
        ("native-sidecar-gated", "Fail", True, True),
    ],
)
def test_the_designs_of_sidecar_race(recording, design, failure_policy, is_native, has_startup_probe):
    run_sidecar_race(recording, design=design)
    (sidecar,) = recording.calls("add_api_server_sidecar")
    (webhook,) = recording.installed[1][0]["webhooks"]
    assert webhook["failurePolicy"] == failure_policy
    assert base64.b64decode(webhook["clientConfig"]["caBundle"]).startswith(b"-----BEGIN CERTIFICATE")
    assert (sidecar.kwargs["native"], "startupProbe" in sidecar.args[0]) == (is_native, has_startup_probe)


@pytest.mark.parametrize("were_refused", [True, False])
def test_sidecar_race_holds_the_sidecar_until_every_workload_has_tried_to_create_a_pod(recording, were_refused):
    run_sidecar_race(recording, design="fail")
    all_have_tried = recording.conditions[0]
    recording.add_event("pod-created", component="control")
    for component, account in (("tolerant", "replicaset-controller"), ("child", "creates-pods")):
        assert not all_have_tried()
        if were_refused:
            recording.add_event("admission", result="refused", user=f"system:serviceaccount:any:{account}")
        else:
            recording.add_event("pod-created", component=component)
    assert all_have_tried()
