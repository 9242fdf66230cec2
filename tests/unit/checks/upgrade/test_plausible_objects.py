"""A tightened schema is a warning only if a user could have written the object that it rejects."""

import json

import pytest
from installs.inputs import Install
from unit.checks.replay import found_in, in_order, phase

from hookrace.core import events, phases

SCHEMAS = Install("manifests/schemas-after.yaml", earlier=Install("manifests/schemas-before.yaml"))


@pytest.mark.parametrize(
    ("field", "spec", "severity"),
    [
        ("least", {"least": -1}, "info"),
        ("least", {"least": 0}, "warning"),
        ("most", {"most": 6}, "warning"),
        ("choices", {"choices": "b"}, "warning"),
        ("shortest", {"shortest": ""}, "info"),
        ("longest", {"longest": "a" * 9}, "warning"),
        ("longest", {"longest": "a" * 254}, "info"),
        ("pattern", {"pattern": "Not Valid!"}, "info"),
        ("manyItems", {"manyItems": list("abcd")}, "warning"),
        ("fewItems", {"fewItems": []}, "info"),
        ("unique[*]", {"unique": ["a", "a"]}, "info"),
        ("nulls[*]", {"nulls": [None]}, "info"),
        ("type", {"type": "a"}, "warning"),
        ("removed", {"removed": "a"}, "warning"),
        ("nested.needed", {"nested": {}}, "warning"),
        ("range", {"range": {"from": 2, "to": 1}}, "warning"),
    ],
)
def test_a_value_that_never_made_sense_is_info(tmp_path, field, spec, severity):
    subject = SCHEMAS.read(tmp_path)
    (crd,) = subject.install.manifest.of_kind("CustomResourceDefinition")
    obj = {"apiVersion": f"{crd.obj['spec']['group']}/v1", "spec": spec}
    rejection = events.SchemaRejectsEarlierObject(
        field=f"spec.{field}", obj=json.dumps(obj), error="no", **events.about(crd.obj)
    )
    (finding,) = found_in(in_order(phase(phases.UPGRADE), rejection), subject)
    assert finding.severity == severity
