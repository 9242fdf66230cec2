import json
from contextlib import suppress
from copy import deepcopy
from functools import reduce
from operator import getitem
from pathlib import Path

import pytest
import yaml
from hypothesis import example, given, settings
from hypothesis import strategies as st
from unit.samples import configuration, crd, obj, read, text_of, workload

from hookrace.core.errors import InputError
from hookrace.install.app_plan import plan_test_app
from hookrace.install.model import Install
from hookrace.install.plan import plan_for
from hookrace.install.probes import build_probes
from hookrace.install.sharing import renamed_for_shared_cluster, why_not_shared

INSTALL = list(yaml.safe_load_all((Path(__file__).parent / "every-field.yaml").read_text()))
INSTALLS = Path(__file__).parents[3] / "installs"
IMAGE = "example.invalid/hook:1"
VALUES = [None, "", "text", 0, 7, 1.5, True, [], ["text"], [7], [{}], [[]], {}, {"a": "b"}, {"a": {}}]
POD = (2, "spec", "template", "spec")
VERSION = (0, "spec", "versions", 0)


def plan_all(manifest):
    plan_for(manifest, {IMAGE: IMAGE})
    plan, probes = plan_for(manifest), build_probes(manifest)
    present = [*plan.prerequisite_objects, *probes.setup_objects, *(document.obj for document in manifest.documents)]
    plan_test_app(manifest, present, probes, manifest.of_kind("Deployment"))
    workload = plan_test_app(manifest, present, probes, [])
    install = Install(manifest.documents, manifest.webhooks, plan, probes, workload)
    return why_not_shared(install) or renamed_for_shared_cluster(install, "copy-")


def paths_in(value, path=()):
    parts = value.items() if isinstance(value, dict) else enumerate(value) if isinstance(value, list) else ()
    for step, part in parts:
        yield (*path, step)
        yield from paths_in(part, (*path, step))


def changed(path, value):
    install = deepcopy(INSTALL)
    reduce(getitem, path[:-1], install)[path[-1]] = value
    return json.dumps(install, indent=1)


def test_the_unchanged_install_is_read_and_planned():
    manifest = read(json.dumps(INSTALL))
    assert len(manifest.documents) == len(INSTALL)
    plan_all(manifest)


@settings(derandomize=True, deadline=None, max_examples=400, database=None)
@given(st.sampled_from(list(paths_in(INSTALL))), st.sampled_from(VALUES))
@example((*POD, "hostAliases"), "")
@example((*VERSION, "subresources"), 7)
@example((*POD, "affinity"), {"a": "b"})
@example((5, "spec", "hard"), [{}])
def test_any_value_in_any_field_is_refused_by_reading_or_survives_planning(path, value):
    try:
        manifest = read(changed(path, value))
    except InputError as error:
        assert str(error).startswith("<stdin>:")
    else:
        plan_all(manifest)


@pytest.mark.parametrize(
    ("path", "value", "words"),
    [
        ((*POD, "hostAliases"), "", "spec.template.spec.hostAliases must be a list"),
        ((*POD, "containers", 0, "env", 0, "name"), 8080, "containers[0].env[0].name must be a string"),
        ((*POD, "containers", 0, "readinessProbe", "httpGet", "port"), [1], "port must be a whole number or a string"),
        ((*VERSION, "subresources"), 7, "spec.versions[0].subresources must be a mapping"),
        ((*VERSION, "served"), "yes", "served must be true or false, not 'yes'"),
        ((2, "spec", "replicas"), True, "spec.replicas must be a whole number"),
        ((3, "webhooks", 0, "clientConfig", "service", "path"), 7, "webhooks[0].clientConfig.service.path must be"),
        ((5, "spec", "hard"), [{}], "spec.hard must be a mapping"),
        ((7, "spec", "issuerRef"), "self", "spec.issuerRef must be a mapping"),
    ],
)
def test_a_wrong_type_is_named_once_with_the_line_of_its_field(path, value, words):
    text = changed(path, value)
    with pytest.raises(InputError) as refusal:
        read(text)
    (problem,) = str(refusal.value).splitlines()
    file, line, message = problem.split(":", 2)
    assert file == "<stdin>" and words in message
    assert text.splitlines()[int(line) - 1] != changed(path, "other").splitlines()[int(line) - 1]


def test_a_schema_is_checked_inside_items_and_additional_properties():
    schema = {"items": {"additionalProperties": {"minLength": "2"}}, "additionalProperties": True}
    with pytest.raises(InputError) as refusal:
        read(text_of(crd(schema), configuration()))
    assert all(
        "spec.items.additionalProperties.minLength must be" in problem for problem in str(refusal.value).splitlines()
    )


def test_a_null_in_a_list_does_not_move_the_line():
    text = text_of(workload(container={"args": [None, "a", 5]}), configuration())
    with pytest.raises(InputError, match=f":{text.splitlines().index('        - 5') + 1}: "):
        read(text)


def test_a_secrets_value_is_not_quoted():
    with pytest.raises(InputError, match=r"stringData.pin must be a string") as refusal:
        read(text_of(obj("v1", "Secret", "a", stringData={"pin": 987654}), configuration()))
    assert "987654" not in str(refusal.value)


@pytest.mark.parametrize(
    ("name", "field"),
    [
        ("crash1-careful", "spec must be"),
        ("crash2-olm", "selector.matchLabels must be"),
        ("crash3-careful", "secretName"),
    ],
)
def test_a_wrong_type_in_an_issuer_or_a_cluster_service_version_is_named(name, field):
    with pytest.raises(InputError, match=rf"<stdin>:\d+: .*{field}"):
        read((INSTALLS / f"cases/wrong-type/{name}.yaml").read_text())


@settings(max_examples=300)
@given(st.sampled_from(["olm-bundle/csv.yaml", "careful/good.yaml"]), st.sampled_from(VALUES), st.data())
def test_any_value_in_a_custom_kind_is_refused_by_reading_or_survives_planning(name, value, data):
    install = [item for item in yaml.safe_load_all((INSTALLS / "cases" / name).read_text()) if item]
    custom = [at for at, item in enumerate(install) if "cert-manager" in item["apiVersion"] or len(install) == 1]
    path = data.draw(st.sampled_from([item for item in paths_in(install) if item[0] in custom]))
    reduce(getitem, path[:-1], install)[path[-1]] = value
    try:
        manifest = read(json.dumps(install))
    except InputError as error:
        assert str(error).startswith("<stdin>:")
    else:
        plan_all(manifest)


@settings(max_examples=300)
@given(st.sampled_from(list(paths_in(INSTALL))))
def test_any_missing_field_is_refused_by_reading_or_survives_planning(path):
    install = deepcopy(INSTALL)
    del reduce(getitem, path[:-1], install)[path[-1]]
    with suppress(InputError):
        assert plan_all(read(json.dumps(install)))
