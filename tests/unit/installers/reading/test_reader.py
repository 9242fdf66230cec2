"""From paths to documents, for plain manifests."""

import pytest
from unit.installers.declarations import GATE, settings
from unit.samples import configuration, obj, text_of, webhook

from hookrace.core.errors import InputError
from hookrace.installers.kubectl.tool import KUBECTL
from hookrace.installers.reading.reader import read_release
from hookrace.installers.release_spec import ReleaseSpec
from hookrace.manifests.deploy_tool import SELF_REGISTRATION_TOOL


def read(*paths, **options):
    return read_release(ReleaseSpec(paths, **options))


def names_in(manifest):
    return [document.ref.name for document in manifest.documents]


def test_a_folder_gives_its_manifests_in_order_and_skips_other_files(write_files):
    others = {"in/.hidden.yaml": settings("x"), "in/notes.txt": settings("y"), "in/values.yaml": "replicas: 1"}
    write_files(others | {"in/b.json": '{"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "b"}}'})
    write_files({"in/a/first.yml": settings("a")})
    assert names_in(read("in")) == ["a", "b"]


def test_lists_are_unpacked_and_a_generated_name_is_made_up(write_files):
    typed_list = "{apiVersion: v1, kind: ConfigMapList, items: [{metadata: {name: a}}, {metadata: {generateName: b-}}]}"
    write_files({"in.yaml": typed_list})
    manifest = read("in.yaml")
    assert names_in(manifest) == ["a", "b-1"]
    assert [document.uncleaned_object is not None for document in manifest.documents] == [True, False]


def test_hook_annotations_mean_nothing_to_kubectl(write_files):
    write_files({"in.yaml": text_of(obj("v1", "ConfigMap", "a", metadata={"annotations": {"helm.sh/hook": "test"}}))})
    (document,) = read("in.yaml").documents
    assert (document.origin.deploy_tool, document.hooks) == (KUBECTL, [])


def test_each_then_part_is_a_later_stage(write_files):
    write_files({"a.yaml": settings("a"), "b.yaml": settings("a") + "---\n" + settings("b")})
    assert [document.stage for document in read("a.yaml", later_parts=("b.yaml",)).documents] == [0, 1]


def test_a_dump_gives_shipped_configurations_their_content_and_adds_the_others(write_files):
    filled = configuration(webhook("filled.example.com", clientConfig={"url": "https://a.example", "caBundle": "Cg=="}))
    write_files({"in.yaml": GATE, "dump.yaml": text_of(filled, configuration(kind="MutatingWebhookConfiguration"))})
    rewritten, added = read("in.yaml", registered_dump_path="dump.yaml").webhooks
    assert (rewritten.name, rewritten.spec["clientConfig"]) == ("filled.example.com", {"url": "https://a.example"})
    assert (rewritten.configuration.origin.object_before_server_rewrote_it, rewritten.configuration.stage) == (
        configuration(),
        0,
    )
    assert (added.configuration.origin.deploy_tool, added.configuration.stage) == (SELF_REGISTRATION_TOOL, 1)


def test_all_problems_are_listed_together(write_files):
    differing = text_of(obj("v1", "ConfigMap", "a", data={"key": "other"}))
    write_files({"a.yaml": settings("a") + "---\njust text", "b.yaml": differing})
    with pytest.raises(InputError) as error:
        read("a.yaml", "gone.yaml", "b.yaml")
    assert all(place in str(error.value) for place in ("a.yaml:6:", "gone.yaml:", "b.yaml:1:"))


@pytest.mark.parametrize(
    ("paths", "options", "cause"),
    [
        (["a.yaml"], {"later_parts": ("a.yaml",)}, "given twice"),
        (["a.yaml"], {"later_parts": ("same.yaml",)}, "contains no object that is not already"),
        (["a.yaml"], {"tool": "helm"}, "needs a chart"),
        (["a.yaml"], {"namespace": "Not One"}, "not a valid namespace name"),
        (["a.yaml"], {"registered_dump_path": "same.yaml"}, "contains no webhook configuration"),
        (["https://a.example/in.yaml"], {}, "is a URL"),
        ([""], {}, "is empty"),
        (["docs"], {}, "contains no .yaml"),
    ],
)
def test_bad_input_is_refused_with_its_cause(write_files, paths, options, cause):
    write_files({"a.yaml": settings("a"), "same.yaml": settings("a"), "docs/a.txt": ""})
    with pytest.raises(InputError, match=cause):
        read(*paths, **options)
