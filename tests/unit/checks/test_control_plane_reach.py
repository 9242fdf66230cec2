"""Which ports each platform's control plane can reach."""

import pytest
from unit.samples import obj

from hookrace.checks.cold_start.control_plane_reach import ISTIO_EXCLUDED_PORTS, ISTIO_INCLUDED_PORTS, REACH_BY_PLATFORM
from hookrace.install.scenario_objects import manifest_of


def reaches(platform, *others, port=9443, namespace="acme", labels=None, annotations=None, **pod):
    metadata = {"labels": {"app": "gate"} | (labels or {}), "annotations": annotations or {}}
    server = obj("apps/v1", "Deployment", "gate", namespace, spec={"template": {"metadata": metadata, "spec": pod}})
    return REACH_BY_PLATFORM[platform].reaches(server, port, manifest_of([server, *others]))


def policy(mode, namespace="acme", app=None, **spec):
    selector = {"selector": {"matchLabels": {"app": app}}} if app else {}
    spec |= selector | {"mtls": {"mode": mode}}
    return obj("security.istio.io/v1", "PeerAuthentication", app or "default", namespace, spec=spec)


def test_gke_limits_the_port_and_eks_limits_the_network():
    assert [reaches("gke", port=port, hostNetwork=True) for port in (443, 9443, 10250)] == [True, False, True]
    assert [reaches("eks-overlay", port=443, hostNetwork=on_host) for on_host in (False, True)] == [False, True]


@pytest.mark.parametrize(
    ("settings", "expected"),
    [
        ({}, False),
        ({"annotations": {ISTIO_EXCLUDED_PORTS: "8080, 9443"}}, True),
        ({"annotations": {ISTIO_EXCLUDED_PORTS: "443"}}, False),
        ({"annotations": {ISTIO_INCLUDED_PORTS: "8080"}}, True),
        ({"annotations": {ISTIO_INCLUDED_PORTS: ""}}, True),
        ({"annotations": {ISTIO_INCLUDED_PORTS: "9443"}}, False),
        ({"annotations": {"sidecar.istio.io/inject": "false"}}, True),
        ({"labels": {"sidecar.istio.io/inject": "true"}, "annotations": {"sidecar.istio.io/inject": "false"}}, False),
        ({"hostNetwork": True}, True),
        ({"namespace": "kube-system"}, True),
    ],
)
def test_in_a_mesh_only_a_port_that_no_sidecar_captures_is_reached(settings, expected):
    assert reaches("istio", **settings) == expected


@pytest.mark.parametrize(
    ("policies", "expected"),
    [
        ([policy("PERMISSIVE", "istio-system")], True),
        ([policy("PERMISSIVE", "istio-system"), policy("STRICT")], False),
        ([policy("PERMISSIVE", "elsewhere")], False),
        ([policy("STRICT"), policy("PERMISSIVE", app="gate")], True),
        ([policy("STRICT"), policy("PERMISSIVE", app="other")], False),
        ([policy("PERMISSIVE"), policy("UNSET", app="gate")], True),
        ([policy("STRICT", app="gate", portLevelMtls={9443: {"mode": "DISABLE"}})], True),
        ([policy("STRICT", app="gate", portLevelMtls={"443": {"mode": "DISABLE"}})], False),
    ],
)
def test_the_narrowest_peer_authentication_decides(policies, expected):
    assert reaches("istio", *policies) == expected
