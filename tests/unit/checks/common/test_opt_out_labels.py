"""A finding about kube-system names the label with which that Namespace could opt out."""

import pytest
from installs.faults import BASE_INSTALL, add_webhook_field
from unit.checks.replay import GATE, found_in, in_order, only_finding, phase, probe

from hookrace.core import phases

LABEL = "acme.example/ignore"


@pytest.mark.parametrize(
    ("expression", "is_named"),
    [
        (f"{{key: {LABEL}, operator: NotIn, values: ['true']}}", True),
        (f"{{key: {LABEL}, operator: DoesNotExist}}", True),
        ("{key: kubernetes.io/metadata.name, operator: NotIn, values: [acme]}", False),
    ],
)
def test_the_label_is_named_and_the_severity_stays(tmp_path, expression, is_named):
    install = BASE_INSTALL.edited(add_webhook_field(f"namespaceSelector: {{matchExpressions: [{expression}]}}"))
    refused = probe("system", refused_by=GATE, namespace="kube-system", resource="pods")
    finding = only_finding(found_in(in_order(phase(phases.STOP), refused), install.read(tmp_path)), "blocks-system")
    assert (finding.severity, LABEL in finding.summary) == ("warning", is_named)
