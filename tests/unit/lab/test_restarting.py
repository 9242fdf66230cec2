"""After a restart, the servers' time starts only once Kubernetes' controllers are at work."""

from unittest import mock

import pytest

from hookrace.core import events
from hookrace.core.errors import MachineError
from hookrace.lab.restarting import Restart

PROXY_POD = {"kind": "Pod", "metadata": {"name": "kube-proxy-a"}, "status": {"phase": "Running"}}


def refusal_for(user):
    return events.Admission(result="refused", verb="create", resource="pods", namespace="kube-system", user=user)


class TheServersAreAwaited(Exception):
    pass


def restart(*, attempts=(), pods=(), timeout=60):
    """Both leaders hold their leases at once. The attempts and the pods come only after three looks."""
    state, deployed = mock.MagicMock(), mock.Mock()
    api = state.cluster.api.as_agent.return_value
    api.find.return_value = {"spec": {"holderIdentity": "node"}}
    api.items.side_effect = lambda *_: list(pods) if state.sleep.call_count >= 3 else []
    state.recorder.of.side_effect = lambda *_: list(attempts) if state.sleep.call_count >= 3 else []
    deployed.servers.wait_until_up.side_effect = TheServersAreAwaited
    with pytest.raises(TheServersAreAwaited):
        Restart(state, deployed).run(timeout)
    return state.sleep.call_count


def test_it_starts_once_kube_proxy_has_a_pod():
    assert restart(pods=[PROXY_POD]) == 3


def test_it_starts_once_that_pod_is_refused():
    assert restart(attempts=[refusal_for("system:serviceaccount:kube-system:daemon-set-controller")]) == 3


def test_controllers_that_never_ask_are_the_machines_fault_whatever_the_kubelet_is_refused():
    with pytest.raises(MachineError, match="kube-controller-manager did not come back"):
        restart(attempts=[refusal_for("system:node:control-plane")], timeout=0.2)
