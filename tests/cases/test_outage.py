"""An outage kills the pods and leaves their workload alone, whatever kind that is and whatever the webhook matches."""

import pytest
from e2e.check_command import check_all
from e2e.outcome_queries import events
from installs.faults import BASE_INSTALL, add_document, match_resource
from installs.inputs import THEN_SEPARATOR, Run

PRE_STOP = ("        image:", "        lifecycle: {preStop: {sleep: {seconds: 20}}}\n        image:")
EVERY_OPERATION = match_resource("pods", "'*'")
IN_TWO_STEPS = ("\n---\napiVersion: admissionregistration", f"{THEN_SEPARATOR}apiVersion: admissionregistration")
TWO_REPLICAS = ("replicas: 1", "replicas: 2")
QUOTA = """apiVersion: v1
kind: ResourceQuota
metadata: {name: quota, namespace: acme}
spec: {hard: {limits.cpu: "1"}}"""
CPU_LIMIT = ("        image:", "        resources: {limits: {cpu: 500m}}\n        image:")
COMING_BACK = {
    "two-replicas": BASE_INSTALL.edited(TWO_REPLICAS, PRE_STOP),
    "daemon-set": BASE_INSTALL.edited(("kind: Deployment", "kind: DaemonSet"), ("  replicas: 1\n", "")),
    "stateful-set": BASE_INSTALL.edited(("kind: Deployment", "kind: StatefulSet"), TWO_REPLICAS),
    "under-a-quota": BASE_INSTALL.edited(add_document(QUOTA), CPU_LIMIT),
}
# The old pods would answer for 20 s after an ordinary deletion, and admit their own replacements.
GUARDING_ITS_OWN_PODS = BASE_INSTALL.edited(TWO_REPLICAS, PRE_STOP, EVERY_OPERATION, IN_TWO_STEPS)


@pytest.fixture(scope="module")
def checked(tmp_path_factory):
    installs = COMING_BACK | {"guarding-its-own-pods": GUARDING_ITS_OWN_PODS}
    runs = {name: Run(install, "outage") for name, install in installs.items()}
    return check_all(runs, tmp_path_factory.mktemp("inputs"), "pod-deaths")


@pytest.mark.parametrize("name", COMING_BACK)
def test_requests_fail_while_the_replacements_are_held_and_the_server_then_comes_back(checked, name):
    assert checked[name].ids("info") == {"guards-own-kinds"}
    assert checked[name].findings_at_least("warning") == []
    timeline = checked[name].variants[0].timeline
    stop = next(index for index, event in enumerate(timeline) if event.data.get("phase") == "stop")
    kinds = [event.kind for event in timeline[stop:]]
    assert kinds.index("pod-created") < kinds.index("probe") < kinds.index("pod-ready")


def test_a_webhook_that_must_admit_its_own_pods_never_comes_back(checked):
    result = checked["guarding-its-own-pods"]
    assert result.only_finding("self-deadlock").severity == "error"
    assert "stop" in [action.data.get("phase") for action in events(result.variants[0], "action")]
