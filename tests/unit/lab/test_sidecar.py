"""A sidecar in the API server's static pod."""

import json

import pytest

from hookrace.core import events
from hookrace.driver.scenario_errors import WaitFailed

STATIC_POD = {"spec": {"containers": [{"name": "kube-apiserver"}], "volumes": []}}
SIDECAR = {"name": "proxy", "startupProbe": {}}


@pytest.fixture
def manifests(bench):
    """Each version of the static pod that the node has had."""
    versions = [STATIC_POD]
    bench.engine.on("cat /etc/kubernetes/manifests", lambda _: json.dumps(versions[-1]))
    bench.engine.on("draft.yaml", lambda _: versions.append(json.loads(bench.engine.stdin[-1])))
    bench.engine.on("proxy/*.log", "2030-01-01T00:00:00Z stdout F waiting for the API server")
    return versions


def test_the_api_server_comes_back_beside_a_plain_sidecar(bench, manifests):
    bench.engine.on("ls /var/log/pods", "kube-apiserver proxy")
    sidecar = bench.lab.add_api_server_sidecar(SIDECAR, {"token": b"secret"})
    assert [container["name"] for container in manifests[-1]["spec"]["containers"]] == ["kube-apiserver", "proxy"]
    assert sidecar.log() == "2030-01-01T00:00:00Z waiting for the API server"
    assert bench.events(events.ApiUp)
    assert not bench.observer.health.outage_expected


def test_a_native_sidecar_that_holds_the_api_server_back_is_recorded_and_removed(bench, manifests):
    with pytest.raises(WaitFailed):
        bench.lab.add_api_server_sidecar(SIDECAR, {}, native=True)
    (state,) = bench.events(events.ApiServerPodState)
    assert (state.gating, state.api_server_started) == ("proxy", False)
    assert manifests[-1] == STATIC_POD
