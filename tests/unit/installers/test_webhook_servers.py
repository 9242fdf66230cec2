"""What an installer concludes from the pods of the webhook servers."""

import pytest
from unit.installers.bench import NAMESPACE, pod_created
from unit.samples import obj, workload

from hookrace.core import clock
from hookrace.core.kube import ObjectRef
from hookrace.driver.scenario_errors import WaitFailed
from hookrace.installers.webhook_servers import ServerWorkload, WebhookServers

SERVER = workload(kind="StatefulSet")


def servers_with_a_pod(bench, *, is_real=False, ready="True"):
    owner = {"apiVersion": "apps/v1", "kind": "StatefulSet", "name": "guard", "controller": True}
    metadata = {"labels": {"app": "guard"}, "ownerReferences": [owner]}
    status = {"phase": "Running", "conditions": [{"type": "Ready", "status": ready}]}
    pod = obj("v1", "Pod", "guard-0", NAMESPACE, metadata=metadata, spec={"containers": []}, status=status)
    bench.server.add(pod)
    server = ServerWorkload(SERVER, SERVER["spec"]["selector"], is_real)
    return WebhookServers(bench.recorder, bench.rig.waiter, [server]), pod


def test_a_standstill_is_35_seconds_without_progress(bench):
    servers, _ = servers_with_a_pod(bench)
    began = clock.now()
    bench.clock.advance(30)
    bench.recorder.add(pod_created("Job/setup"))
    bench.clock.advance(34)
    assert not servers.is_at_a_standstill(began)
    bench.clock.advance(2)
    assert servers.is_at_a_standstill(began)


@pytest.mark.parametrize("pod", [{"ready": "False"}, {"is_real": True}])
def test_a_server_that_may_be_starting_is_no_standstill_unless_it_is_known_to_be_broken(bench, pod):
    servers, _ = servers_with_a_pod(bench, **pod)
    began = clock.now()
    bench.clock.advance(100)
    assert not servers.is_at_a_standstill(began)
    servers.give_up_on(ObjectRef.of(SERVER))
    assert servers.is_at_a_standstill(began)


def test_a_deleted_server_is_waited_for_until_its_pods_are_gone(bench):
    servers, pod = servers_with_a_pod(bench)
    with pytest.raises(WaitFailed):
        servers.wait_until_stopped(SERVER, 5)
    bench.clock.call_later(3, lambda: bench.server.remove(pod))
    servers.wait_until_stopped(SERVER, 60)
    assert 8 <= bench.clock.elapsed < 10
