import pytest

from hookrace.core import events
from hookrace.recording.system_components import API_SERVER, PROXY, SCHEDULER, component_blocked_by

DAEMON_SETS = "system:serviceaccount:kube-system:daemon-set-controller"


@pytest.mark.parametrize(
    ("fields", "component"),
    [
        ({"resource": "rolebindings", "user": "system:apiserver"}, API_SERVER),
        ({"resource": "endpoints", "user": "system:apiserver"}, ""),
        ({"resource": "leases", "name": SCHEDULER}, SCHEDULER),
        ({"resource": "leases", "name": SCHEDULER, "dry_run": True}, ""),
        ({"resource": "pods", "user": DAEMON_SETS}, PROXY),
        ({"resource": "pods/binding", "name": "kube-proxy-abc"}, PROXY),
        ({"resource": "pods"}, ""),
    ],
)
def test_which_component_a_refusal_keeps_from_starting(fields, component):
    refusal = events.Admission(result="refused", verb="create", namespace="kube-system", **fields)
    assert component_blocked_by(refusal) == component
