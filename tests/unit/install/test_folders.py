"""What is read of a folder, and where its objects are said to be."""

import shutil
from pathlib import Path

import pytest
from unit.install.sample_installs import INSTALLS
from unit.report.samples import checked
from unit.samples import configuration, service, text_of, webhook, workload

from hookrace import Subject
from hookrace.core.errors import InputError
from hookrace.machine import binaries, pins
from hookrace.report import store


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize("out", ["hookrace-out", "reports/nightly", "."])
@pytest.mark.parametrize("source", ["invalid-object", "helm-set-password/chart"])
def test_a_folder_reads_the_same_once_it_holds_a_report(source, out):
    shutil.copytree(INSTALLS / "cases" / source, ".", dirs_exist_ok=True)
    Path(".helmignore").write_text(".venv/")
    Path(".venv").mkdir()
    Path(".venv/python").symlink_to("gone")
    before, result = [document["kind"] for document in Subject.read(".").documents], checked()
    result.check.kustomize_patch = text_of(configuration(webhook(clientConfig=None)))
    result.variants[0].files = {"objects.json": f"[{text_of(workload('other'))!r}, {'0,' * 3_000_000}0]"}
    store.save(result, Path(out))
    assert [document["kind"] for document in Subject.read(".").documents] == before


def test_a_broken_link_is_not_skipped():
    Path("hooks.yaml").write_text(text_of(configuration()))
    Path("server.yaml").symlink_to("gone.yaml")
    with pytest.raises(InputError, match=r"server\.yaml: No such file"):
        Subject.read(".")


def test_each_object_of_a_kustomization_is_at_its_own_file_and_line(monkeypatch):
    monkeypatch.setenv("PATH", str(binaries.find("kubectl", pins.DEFAULT_KUBERNETES, None).parent), prepend=":")
    hooks = text_of(configuration(webhook("a.example.com"), webhook("b.example.com")))
    Path("base").mkdir()
    Path("base/hooks.yaml").write_text(hooks)
    Path("base/kustomization.yaml").write_text("resources: [hooks.yaml]")
    Path("server.yaml").write_text(text_of(service(), workload()))
    Path("kustomization.yaml").write_text("namePrefix: my-\nresources: [base, server.yaml]")
    install = Subject.read(".").install
    assert [(hook.file, hooks.splitlines()[hook.line - 1]) for hook in install.manifest.webhooks] == [
        ("base/hooks.yaml", f"- name: {letter}.example.com") for letter in "ab"
    ]
    assert [server.file for server in install.servers] == ["server.yaml"]


def test_many_servers_are_read_and_too_many_are_refused():
    def install(count):
        text = (INSTALLS / "cases/untested/new.yaml").read_text()
        Path("all.yaml").write_text(
            "---\n".join(text.replace("acme", f"a{at}").replace("gate", f"g{at}") for at in range(count))
        )
        return Subject.read("all.yaml")

    assert len(install(200).install.servers) == 200
    with pytest.raises(InputError, match="501 webhooks, which is over the limit of 500"):
        install(501)


@pytest.mark.parametrize("line", ["- {a: {b: {c: {d: e}}}}\n", "- - - - - - - - - - a\n"])
def test_a_great_many_tiny_values_are_refused_before_parsing(line):
    Path("all.yaml").write_text("[\n" + line * 500_000)
    with pytest.raises(InputError, match="over the limit of 2,000,000"):
        Subject.read("all.yaml")
