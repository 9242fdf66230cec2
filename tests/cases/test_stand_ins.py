"""Each kind of stand-in, on an install with a fault and on an install that works."""

import pytest
from e2e.check_command import check_all
from e2e.outcome_queries import events
from installs import stand_in_faults
from installs.faults import BASE_INSTALL, add_document, runs_of
from installs.inputs import Install, Run

SECOND_SERVER = Install("manifests/one-of-two.yaml")
UNKNOWN_FIELD = BASE_INSTALL.edited(("  scope: Namespaced\n", "  scope: Namespaced\n  scopes: [a]\n"))
HOOK_IN_A_FILE = BASE_INSTALL.edited(
    add_document(
        "apiVersion: v1\nkind: ConfigMap\n"
        "metadata: {name: a, namespace: acme, annotations: {helm.sh/hook: test}}\ndata: {'a b': c}"
    )
)
SERVER_SIDE = Install("cases/placeholder-applied-again/bad.yaml", options={"tool": "kubectl-server-side"})
KEYSTORE_ONLY = BASE_INSTALL.edited(
    ("secretName: gate-tls, dns", "keystores: {pkcs12: {create: true, password: changeit}}, secretName: gate-tls, dns"),
    ("secret: {secretName: gate-tls}", "secret: {secretName: gate-tls, items: [{key: keystore.p12, path: key.p12}]}"),
)
RUNS = {
    "keystore-only": Run(KEYSTORE_ONLY, "cold-start,rotation"),
    "server-side": Run(SERVER_SIDE, "upgrade"),
    "one-of-two": Run(SECOND_SERVER, "cold-start,outage,drain"),
    "unknown-field": Run(UNKNOWN_FIELD, "enforcer"),
    "hook-in-a-file": Run(HOOK_IN_A_FILE, "enforcer"),
    **runs_of(stand_in_faults.BASIC_FAULTS),
}


@pytest.fixture(scope="module")
def checked(tmp_path_factory):
    return check_all(RUNS, tmp_path_factory.mktemp("inputs"), "stand-ins")


@pytest.mark.parametrize("name", stand_in_faults.BASIC_FAULTS)
def test_the_stand_in_shows_the_fault_and_passes_the_control(checked, name):
    stand_in_faults.BASIC_FAULTS[name].assert_found_and_cleared(checked[name], checked[f"{name}-fixed"])


def test_a_findings_basis_says_whether_it_depends_on_a_stand_in(checked):
    bases = {
        name: checked[name].only_finding(stand_in_faults.BASIC_FAULTS[name].finding).basis for name in ("toy", "maker")
    }
    assert bases == {"toy": "observed", "maker": "stand-in"}


def test_a_server_that_mounts_only_a_keystore_answers(checked):
    assert checked["keystore-only"].findings_at_least("warning") == []
    assert [webhook.exercised for webhook in checked["keystore-only"].webhooks] == [True]


def test_a_container_that_does_nothing_for_the_webhooks_idles_and_is_ready(checked):
    (outcome,) = checked["idler-fixed"].variants
    assert any(pod.subject.startswith("Pod/metrics-") for pod in events(outcome, "pod-ready", "install"))
    assert "violates PodSecurity" in checked["idler"].only_finding("install-fails").summary


def test_a_server_that_cannot_work_is_an_error_and_the_other_is_still_tested(checked):
    found = checked["one-of-two"]
    assert {(finding.id, finding.server) for finding in found.findings_at_least("error")} == {
        ("wrong-certificate", "Deployment acme/b")
    }
    assert {finding.server for finding in found.findings if finding.id == "guards-own-kinds"} == {"Deployment acme/a"}
    assert {webhook.name: webhook.exercised for webhook in found.webhooks} == {
        "a.acme.example": True,
        "b.acme.example": False,
    }


def test_one_install_serves_three_situations(checked):
    installs = [
        [event for event in events(outcome, "action") if event.text == "kubectl apply"]
        for outcome in checked["one-of-two"].variants
    ]
    assert list(map(len, installs)) == [1, 0, 0]


def test_invalid_objects_reach_kubectl_unchanged(checked):
    assert 'unknown field "spec.scopes"' in checked["unknown-field"].only_finding("install-fails").summary
    assert checked["hook-in-a-file"].only_finding("install-fails").webhook == "ConfigMap/a"


def test_the_tool_decides_what_a_placeholder_does_to_an_upgrade(checked):
    """Server-side apply conflicts on the placeholder. Client-side apply, in the case `maker`, restores it."""
    assert "caBundle" in checked["server-side"].only_finding("upgrade-fails").summary
    assert "upgrade-fails" not in checked["maker"].ids()
