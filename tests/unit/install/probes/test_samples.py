"""Which objects are made for conversions and for changed schemas, and which changes none can be aimed at."""

import jsonschema
import pytest
from unit.samples import configuration, crd, manifest_of, obj, service, workload

from hookrace.install.probes import build_probes, samples_for

CLIENT = {"service": {"name": "guard", "namespace": "guard"}}
CONVERSION = {"strategy": "Webhook", "webhook": {"conversionReviewVersions": ["v1"], "clientConfig": CLIENT}}
NAMED = {"type": "object", "properties": {"name": {"type": "string", "default": ""}}}


def with_rule(schema, rule):
    return schema | {"x-kubernetes-validations": [{"rule": rule}]}


def samples(before, after):
    earlier, later = (
        manifest_of(crd({"type": "object", "properties": {"field": schema}}), configuration())
        for schema in (before, after)
    )
    return samples_for(earlier, later)


def test_a_conversion_webhook_alone_is_an_install_with_a_probe_for_each_version():
    manifest = manifest_of(crd(conversion=CONVERSION), service(), workload())
    plan = build_probes(manifest)
    assert [(probe.obj["apiVersion"], probe.target_webhook_keys) for probe in plan.probes] == [
        ("example.com/v1beta1", ("conversion/widgets.example.com",))
    ]
    assert [probe.obj["apiVersion"] for probe in plan.conversion_samples] == ["example.com/v1", "example.com/v1beta1"]


def test_a_conversion_webhook_that_no_served_version_needs_is_not_counted():
    definition = crd(conversion=CONVERSION)
    definition["spec"]["versions"][0]["served"] = False
    assert manifest_of(definition, configuration()).conversion_webhooks == []


def test_the_installs_own_object_is_tried_before_a_generated_one():
    own = obj("example.com/v1", "Widget", "default", "guard", spec={"owner": "us"})
    manifest = manifest_of(crd(), own, configuration())
    stored = next(
        sample
        for sample in samples_for(manifest, manifest).all
        if sample.candidate_objects[0]["apiVersion"] == own["apiVersion"]
    )
    assert stored.candidate_objects[0]["spec"] == own["spec"]


@pytest.mark.parametrize(
    "schema", [NAMED, {"type": "object", "properties": {"inner": NAMED}}, {"type": "array", "items": NAMED}]
)
def test_a_transition_rule_gets_a_value_that_differs_even_with_its_defaults(schema):
    updates = [sample for sample in samples(schema, with_rule(schema, "self == oldSelf")).all if sample.update]
    assert any("'name': 'probe" in f"{sample.candidate_objects[0]} {sample.update.body}" for sample in updates)


@pytest.mark.parametrize(
    ("before", "after", "missed"),
    [
        ({"type": "string"}, with_rule({"type": "string"}, "self.size() < 5"), []),
        (
            {"type": "string"},
            with_rule({"type": "string"}, "!self.matches('^z+q$')"),
            ["the new rule of Widget.spec.field"],
        ),
        (
            {"type": "string", "pattern": "^[a-z]+$"},
            {"type": "string", "pattern": "^[a-y]+$"},
            ["the pattern of Widget.spec.field"],
        ),
        ({"type": "integer"}, {"type": "integer", "maximum": 5}, []),
    ],
)
def test_a_change_that_no_object_is_aimed_at_is_known(before, after, missed):
    made = samples(before, after)
    assert [
        str(aim) for aim in made.schema_changes if not any(aim in sample.targeted_changes for sample in made.all)
    ] == missed


TEXT, NUMBER = {"type": "string"}, {"type": "integer"}
LIST = {"type": "array", "items": TEXT}
MAP = {"type": "object", "additionalProperties": TEXT}


@pytest.mark.parametrize(
    ("before", "after"),
    [
        (TEXT, TEXT | {"maxLength": 10}),
        (TEXT, TEXT | {"minLength": 2}),
        (TEXT | {"enum": ["a", "b"]}, TEXT | {"enum": ["a"]}),
        (NUMBER, NUMBER | {"minimum": 1}),
        ({"type": "number"}, NUMBER),
        (LIST, LIST | {"maxItems": 3}),
        (LIST, LIST | {"uniqueItems": True}),
        (LIST, LIST | {"items": TEXT | {"maxLength": 10}}),
        (MAP, MAP | {"maxProperties": 2}),
        (MAP, MAP | {"additionalProperties": TEXT | {"minLength": 2}}),
        (NAMED, NAMED | {"required": ["name"]}),
    ],
)
def test_a_tightened_schema_gets_a_sample_that_only_the_old_schema_accepts(before, after):
    old, new = jsonschema.Draft4Validator(before), jsonschema.Draft4Validator(after)
    values = [
        sample.candidate_objects[0]["spec"]["field"] for sample in samples(before, after).all if sample.targeted_changes
    ]
    assert any(old.is_valid(value) and not new.is_valid(value) for value in values)


def test_a_new_rule_over_two_fields_gets_a_sample_that_breaks_it():
    schema = {"type": "object", "properties": {"min": NUMBER, "max": NUMBER}, "required": ["min", "max"]}
    made = samples(schema, with_rule(schema, "self.min <= self.max"))
    values = [sample.candidate_objects[0]["spec"]["field"] for sample in made.all if sample.targeted_changes]
    assert any(value["min"] > value["max"] for value in values)


def test_an_update_changes_only_the_field_that_it_tests():
    sample = next(sample for sample in samples(TEXT, with_rule(TEXT, "self == oldSelf")).all if sample.update)
    stored = sample.candidate_objects[0] | {"spec": sample.candidate_objects[0]["spec"] | {"other": 1}}
    updated = sample.update.applied_to(stored)
    assert updated["spec"]["field"] != stored["spec"]["field"]
    assert (updated["spec"]["other"], updated["metadata"]) == (1, stored["metadata"])
