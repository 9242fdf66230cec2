"""Which objects are made for conversions and for changed schemas, and which changes none can be aimed at."""

import pytest
from unit.samples import configuration, crd, manifest_of, obj, service, workload

from hookrace.install.probes import build_probes
from hookrace.install.probes.samples import samples_for

CLIENT = {"service": {"name": "guard", "namespace": "guard"}}
CONVERSION = {"strategy": "Webhook", "webhook": {"conversionReviewVersions": ["v1"], "clientConfig": CLIENT}}
NAMED = {"type": "object", "properties": {"name": {"type": "string", "default": ""}}}


def with_rule(schema, rule):
    return schema | {"x-kubernetes-validations": [{"rule": rule}]}


def samples(before, after):
    earlier, later = (
        manifest_of(crd({"type": "object", "properties": {"it": each}}), configuration()) for each in (before, after)
    )
    return samples_for(earlier, later)


def test_a_conversion_webhook_alone_is_an_install_with_a_probe_for_each_version():
    manifest = manifest_of(crd(conversion=CONVERSION), service(), workload())
    plan = build_probes(manifest)
    assert [(each.obj["apiVersion"], each.aimed_at) for each in plan.probes] == [
        ("example.com/v1beta1", ["conversion/widgets.example.com"])
    ]
    assert [each.obj["apiVersion"] for each in plan.travellers] == ["example.com/v1", "example.com/v1beta1"]


def test_one_that_no_served_version_needs_is_not_counted():
    definition = crd(conversion=CONVERSION)
    definition["spec"]["versions"][0]["served"] = False
    assert manifest_of(definition, configuration()).conversions == []


def test_the_installs_own_object_is_tried_before_a_generated_one():
    own = obj("example.com/v1", "Widget", "default", "guard", spec={"owner": "us"})
    manifest = manifest_of(crd(), own, configuration())
    stored = next(
        each for each in samples_for(manifest, manifest).all if each.forms[0]["apiVersion"] == own["apiVersion"]
    )
    assert stored.forms[0]["spec"] == own["spec"]


@pytest.mark.parametrize(
    "schema", [NAMED, {"type": "object", "properties": {"inner": NAMED}}, {"type": "array", "items": NAMED}]
)
def test_a_transition_rule_gets_a_value_that_differs_even_with_its_defaults(schema):
    updates = [each for each in samples(schema, with_rule(schema, "self == oldSelf")).all if each.update]
    assert any("'name': 'probe" in f"{each.forms[0]} {each.update.body}" for each in updates)


@pytest.mark.parametrize(
    ("before", "after", "missed"),
    [
        ({"type": "string"}, with_rule({"type": "string"}, "self.size() < 5"), []),
        (
            {"type": "string"},
            with_rule({"type": "string"}, "!self.matches('^z+q$')"),
            ["the new rule of Widget.spec.it"],
        ),
        (
            {"type": "string", "pattern": "^[a-z]+$"},
            {"type": "string", "pattern": "^[a-y]+$"},
            ["the pattern of Widget.spec.it"],
        ),
        ({"type": "integer"}, {"type": "integer", "maximum": 5}, []),
    ],
)
def test_a_change_that_no_object_is_aimed_at_is_known(before, after, missed):
    made = samples(before, after)
    assert [str(each) for each in made.aims if not any(each in one.aims for one in made.all)] == missed
