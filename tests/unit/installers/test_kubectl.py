"""How documents are divided among runs of kubectl, and its errors among the documents."""

import json

from unit.samples import configuration, obj, service, workload

from hookrace.installers.apply_errors import in_brief, refusals_in
from hookrace.installers.kubectl.kubectl_installer import not_named_in, steps_of
from hookrace.manifests.manifest import Document

MUTATING = configuration(kind="MutatingWebhookConfiguration")
SETTINGS = [obj("v1", "ConfigMap", "settings", namespace) for namespace in ("a", "b")]


def documents(*objects):
    return [Document(each, "install.yaml", at + 1) for at, each in enumerate(objects)]


def steps(*objects):
    found = steps_of(documents(*objects), lambda each: each["kind"] == "Deployment")
    return [[each.line for each in step] for step in found]


def test_a_run_ends_only_where_the_order_of_taking_effect_matters():
    assert steps(service(), workload(), *SETTINGS) == [[1, 2, 3, 4]]
    assert steps(service(), workload(), configuration(), MUTATING, *SETTINGS) == [[1, 2], [3, 4], [5, 6]]
    assert steps(service(), configuration(), workload()) == [[1, 2], [3]]


def test_what_kubectl_does_not_print_has_failed():
    given = documents(service(), workload(), *SETTINGS)
    assert not_named_in("service/guard\nconfigmap/settings\nconfigmap/settings\n", given) == [1]
    assert not_named_in("service/guard\ndeployment.apps/guard\nconfigmap/settings\n", given) == [2, 3]


def test_each_error_goes_to_its_own_object():
    said = (
        'Error from server (InternalError): error when creating "/scratch/00003.json": failed calling webhook "a"\n'
        'The Service "guard" is invalid: spec.ports[0].port: Invalid value: 0\n'
    )
    found = refusals_in(said, documents(workload(), service(), *SETTINGS), among=[1, 3])
    assert [(each.document.line, each.error) for each in found] == [
        (4, 'failed calling webhook "a"'),
        (2, 'The Service "guard" is invalid: spec.ports[0].port: Invalid value: 0'),
    ]


def test_helms_errors_are_told_apart():
    said = (
        'Error: UPGRADE FAILED: cannot patch "guard" with kind Deployment: field is immutable'
        ' && cannot patch "guard" with kind Service: may not change once set'
    )
    assert {each.document.obj["kind"] for each in refusals_in(said, documents(service(), workload()))} == {
        "Deployment",
        "Service",
    }


def test_an_error_that_names_nothing_is_not_lost_and_silence_is_no_error():
    assert [each.error for each in refusals_in("it broke", documents(service()))] == ["it broke"]
    assert refusals_in("", documents(service())) == []


def test_the_patch_that_kubectl_quotes_is_left_out():
    said = 'Error from server: error when applying patch:\n{"data":{"password":"aHVudGVyMg=="}}\nto:\nfor: "a": refused'
    assert in_brief(said) == "refused"


def test_a_long_value_does_not_crowd_out_the_reason():
    template = json.dumps({"containers": [{"name": f"c{number}"} for number in range(200)]})
    said = f'The Job "a" is invalid: spec.template: Invalid value: {template}: field is immutable'
    assert in_brief(said) == 'The Job "a" is invalid: spec.template: Invalid value: field is immutable'
