"""Each kind of stand-in, on an install that it shows a fault of and on one that works."""

import pytest
from e2e.check_command import check_all
from e2e.outcome_queries import events
from installs import stand_in_faults
from installs.faults import SOUND, document, runs_of
from installs.inputs import Install, Run

SECOND_SERVER = Install("manifests/one-of-two.yaml")
UNKNOWN_FIELD = SOUND.edited(("  scope: Namespaced\n", "  scope: Namespaced\n  scopes: [a]\n"))
HOOK_IN_A_FILE = SOUND.edited(
    document(
        "apiVersion: v1\nkind: ConfigMap\n"
        "metadata: {name: a, namespace: acme, annotations: {helm.sh/hook: test}}\ndata: {'a b': c}"
    )
)
SERVER_SIDE = Install("cases/placeholder-applied-again/bad.yaml", options={"tool": "kubectl-server-side"})
RUNS = {
    "server-side": Run(SERVER_SIDE, "upgrade"),
    "one-of-two": Run(SECOND_SERVER, "cold-start,outage,drain"),
    "unknown-field": Run(UNKNOWN_FIELD, "enforcer"),
    "hook-in-a-file": Run(HOOK_IN_A_FILE, "enforcer"),
    **runs_of(stand_in_faults.FIRST),
}


@pytest.fixture(scope="module")
def checked(tmp_path_factory):
    return check_all(RUNS, tmp_path_factory.mktemp("inputs"), "stand-ins")


@pytest.mark.parametrize("name", stand_in_faults.FIRST)
def test_it_shows_the_fault_and_passes_the_control(checked, name):
    stand_in_faults.FIRST[name].assert_found_and_cleared(checked[name], checked[f"{name}-fixed"])


def test_a_finding_says_what_it_rests_on(checked):
    bases = {name: checked[name].the(stand_in_faults.FIRST[name].finding).basis for name in ("toy", "maker")}
    assert bases == {"toy": "observed", "maker": "stand-in"}


def test_a_container_that_does_nothing_for_the_webhooks_idles_and_is_ready(checked):
    (outcome,) = checked["idler-fixed"].variants
    assert any(each.subject.startswith("Pod/metrics-") for each in events(outcome, "pod-ready", "install"))
    assert "violates PodSecurity" in checked["idler"].the("install-fails").summary


def test_a_server_that_cannot_work_is_an_error_and_the_other_is_still_tested(checked):
    found = checked["one-of-two"]
    assert {(each.id, each.server) for each in found.at_least("error")} == {("wrong-certificate", "Deployment acme/b")}
    assert {each.server for each in found.findings if each.id == "guards-own-kinds"} == {"Deployment acme/a"}
    assert {each.name: each.exercised for each in found.webhooks} == {"a.acme.example": True, "b.acme.example": False}


def test_one_install_serves_three_situations(checked):
    installs = [
        [each for each in events(outcome, "action") if each.text == "kubectl apply"]
        for outcome in checked["one-of-two"].variants
    ]
    assert list(map(len, installs)) == [1, 0, 0]


def test_kubectl_gets_what_it_would_refuse(checked):
    assert 'unknown field "spec.scopes"' in checked["unknown-field"].the("install-fails").summary
    assert checked["hook-in-a-file"].the("install-fails").webhook == "ConfigMap/a"


def test_the_tool_decides_what_a_placeholder_does_to_an_upgrade(checked):
    """`kubectl apply` puts it back, as the case of the certificate's maker shows."""
    assert "caBundle" in checked["server-side"].the("upgrade-fails").summary
    assert "upgrade-fails" not in checked["maker"].ids()
