"""How the error output of kubectl and Helm is divided among the documents, and classified."""

import json

import pytest
from unit.installers.bench import documents_of
from unit.samples import obj, service, workload

from hookrace.installers.apply_errors import ApplyError, parse_errors, summarize


def test_each_error_goes_to_its_own_object():
    settings = [obj("v1", "ConfigMap", "settings", namespace) for namespace in ("a", "b")]
    output = (
        'Error from server (InternalError): error when creating "/scratch/00003.json": failed calling webhook "a"\n'
        'The Service "guard" is invalid: spec.ports[0].port: Invalid value: 0\n'
    )
    errors = parse_errors(output, documents_of(workload(), service(), *settings), failed=[1, 3])
    assert [(error.document.line, error.message) for error in errors] == [
        (4, 'failed calling webhook "a"'),
        (2, 'The Service "guard" is invalid: spec.ports[0].port: Invalid value: 0'),
    ]


def test_helms_errors_on_one_line_are_told_apart():
    output = (
        'Error: UPGRADE FAILED: cannot patch "guard" with kind Deployment: field is immutable'
        ' && cannot patch "guard" with kind Service: may not change once set'
    )
    errors = parse_errors(output, documents_of(service(), workload()))
    assert {error.document.ref.kind: error.changes_immutable_field for error in errors} == {
        "Deployment": True,
        "Service": False,
    }


def test_a_kind_that_is_not_served_is_not_blamed_on_its_namespace():
    output = (
        "Error: INSTALLATION FAILED: unable to build kubernetes object for post-install hook a.yaml: "
        'resource mapping not found for name: "first" namespace: "acme" from "": '
        'no matches for kind "Widget" in version "a/v1"'
    )
    widgets = [obj("a/v1", "Widget", name, "acme") for name in ("other", "first")]
    errors = parse_errors(output, documents_of(obj("v1", "Namespace", "acme"), *widgets))
    assert [error.document.line for error in errors] == [3]


def test_an_error_that_names_nothing_is_not_lost_and_silence_is_no_error():
    documents = documents_of(service())
    assert [error.message for error in parse_errors("it broke", documents)] == ["it broke"]
    assert len(parse_errors("Warning: only noise", documents)) == 1
    assert parse_errors("", documents) == []


def test_the_patch_that_kubectl_quotes_is_left_out():
    output = 'Error from server: error when applying patch:\n{"data":{"password":"aHVudGVyMg=="}}\nto:\nfor: "a": no'
    assert summarize(output) == "no"


def test_a_long_value_does_not_crowd_out_the_reason():
    template = json.dumps({"containers": [{"name": f"c{number}"} for number in range(200)]})
    output = f'The Job "a" is invalid: spec.template: Invalid value: {template}: field is immutable'
    assert summarize(output) == 'The Job "a" is invalid: spec.template: Invalid value: field is immutable'


@pytest.mark.parametrize(
    ("message", "is_transient", "ordering_fault"),
    [
        ('failed calling webhook "a": service "a" not found', True, "webhook-call"),
        ('resource mapping not found: no matches for kind "Widget"', True, "kind-not-served"),
        ('namespaces "acme" not found', True, "object-not-found"),
        ("the object has been modified", True, None),
        ("spec.replicas: Invalid value", False, None),
    ],
)
def test_a_message_says_whether_it_may_pass_and_whether_the_order_is_to_blame(message, is_transient, ordering_fault):
    error = ApplyError.parse(*documents_of(service()), message)
    assert (error.is_transient, error.ordering_fault) == (is_transient, ordering_fault)
