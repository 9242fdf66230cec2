"""How the documents of an install are divided among runs of its tools."""

from dataclasses import replace
from pathlib import Path

from unit.installers.bench import config_map, documents_of
from unit.samples import configuration, crd

from hookrace.installers.batches import batches_in
from hookrace.installers.helm.tool import HELM
from hookrace.installers.kubectl.tool import KUBECTL, KUBECTL_SERVER_SIDE
from hookrace.installers.release_spec import ReleaseSpec
from hookrace.manifests.deploy_tool import SELF_REGISTRATION_TOOL


def tools_and_stages(documents, releases=None):
    return [(batch.deploy_tool, batch.stage) for batch in batches_in(documents, releases or [ReleaseSpec()])]


def test_each_chart_each_part_and_what_a_server_registers_is_a_batch():
    (later,) = documents_of(config_map("later"), tool=KUBECTL)
    documents = [
        *documents_of(configuration(), tool=SELF_REGISTRATION_TOOL, is_from_registered_dump=True),
        replace(later, stage=1),
        *documents_of(config_map("a"), config_map("b"), tool=HELM),
        *documents_of(config_map("c"), tool=HELM, chart_index=1),
    ]
    assert tools_and_stages(documents) == [(HELM, 0), (HELM, 0), (KUBECTL, 1), (SELF_REGISTRATION_TOOL, 2)]


def test_an_object_that_names_no_tool_is_applied_with_kubectl():
    assert tools_and_stages(documents_of(config_map("a"))) == [(KUBECTL, 0)]


def test_an_object_too_large_for_an_annotation_makes_kubectl_apply_server_side():
    large = crd({"type": "object", "description": "<" * 25_000})
    assert tools_and_stages(documents_of(config_map("a"), large, tool=KUBECTL)) == [(KUBECTL_SERVER_SIDE, 0)]
    assert tools_and_stages(documents_of(large, tool=HELM)) == [(HELM, 0)]


def test_the_tool_installs_what_the_input_ships_and_the_server_then_rewrites_it():
    shipped = configuration() | {"webhooks": []}
    documents = documents_of(
        configuration(), tool=KUBECTL, is_from_registered_dump=True, object_before_server_rewrote_it=shipped
    )
    assert [batch.documents[0].obj for batch in batches_in(documents, [ReleaseSpec()])] == [shipped, configuration()]


def test_a_batch_has_its_chart_only_while_every_document_is_as_the_chart_renders_it():
    first, second = documents_of(config_map("a"), config_map("b"), tool=HELM, chart=Path("chart"))
    as_rendered, edited = ([first, second], [first, second.with_obj(config_map("c"))])
    assert [batches_in(documents, [ReleaseSpec()])[0].chart for documents in (as_rendered, edited)] == [
        Path("chart"),
        None,
    ]
