"""Which NetworkPolicy a dropped call is blamed on."""

import pytest
from installs.faults import faulty_case
from unit.checks.replay import GATE_KEY, found_in

from hookrace.core import events


@pytest.mark.parametrize("ingress", ["[]", "[{from: [{podSelector: {}}]}]", "[{ports: [{port: 443}]}]"])
@pytest.mark.parametrize(("own_selector", "blamed"), [("{app: gate}", "gate"), ("{app: other}", "everyone")])
def test_the_servers_own_policy_is_blamed_and_accepting_any_other_still_holds(ingress, own_selector, blamed, tmp_path):
    namespace_wide = (
        "{apiVersion: networking.k8s.io/v1, kind: NetworkPolicy, metadata: {name: everyone, namespace: acme}, "
        f"spec: {{podSelector: {{}}, ingress: {ingress}}}}}\n---\n"
    )
    own = "apiVersion: networking.k8s.io/v1\nkind: NetworkPolicy"
    install = faulty_case("networkpolicy-port").edited(
        (own, namespace_wide + own),
        ("[{ports: [{port: 443}]}]\n", "[{ports: [{port: 8080}]}]\n"),
        ("podSelector: {matchLabels: {app: gate}}", f"podSelector: {{matchLabels: {own_selector}}}"),
    )
    subject = install.read(tmp_path)
    (misconfiguration,) = subject.install.plan.misconfigurations
    dropped = events.WebhookCallFailed(key=GATE_KEY, misconfiguration=misconfiguration.id, error="deadline exceeded")
    (finding,) = found_in([dropped], subject)
    assert (finding.severity, f"/NetworkPolicy/acme/{blamed}/" in finding.key) == ("warning", True)
    assert any("/NetworkPolicy/acme/everyone/" in key for key in finding.every_key)
