"""Inputs whose objects must be those that the real Argo CD or Flux renders, and which releases are installed."""

from pathlib import Path

import pytest
from unit.installers.declarations import GATE, kustomization, left_out, settings
from unit.samples import obj, text_of, workload

from hookrace.core.config import Config
from hookrace.core.errors import InputError
from hookrace.core.kube import dig, labels_of
from hookrace.install import release_reading
from hookrace.install.release_specs import release_specs
from hookrace.install.subject import Subject
from hookrace.installers.base import installer_for
from hookrace.lab.deploying.prerequisite_order import PrerequisiteOrder
from hookrace.manifests.pod_templates import template_of

FAULTS = Path(__file__).parents[2] / "faults"


@pytest.fixture
def read(monkeypatch, kustomize):
    def read(fault):
        """Return the releases of one of the inputs."""
        monkeypatch.chdir(next(FAULTS.glob(f"*/{fault}")))
        config = Config(manifests=("cluster" if Path("cluster").exists() else "apps",))
        return release_reading.read_releases(release_specs(config), b"").current

    return read


def objects_of(releases, kind):
    return [document.obj for release in releases for document in release.manifest.of_kind(kind)]


@pytest.mark.parametrize(
    ("fault", "name", "expected"),
    [
        ("argo_capabilities", "out", {"has": "true"}),
        ("argo_env_and_ns", "out", {"v": '{"ns":"x"}', "ns": "other"}),
        ("argo_glob", "out", {"v": '{"a":2}', "ns": "x"}),
        ("argo_multisource_override", "c", {"a": "c"}),
        ("argo_nonrecursive", "top", {"a": "b"}),
        ("argo_nulls", "out", {"v": '{"b":2}', "ns": "x"}),
        ("argo_skip_schema", "out", {"v": '{"a":"x"}', "ns": "x"}),
        ("argo_source_override_file", "out", {"v": '{"a":2}', "ns": "x"}),
        ("flux_missing_values_files", "out", {"v": '{"a":1}', "ns": "apps"}),
        ("flux_nulls", "out", {"v": '{"b":2}', "ns": "apps"}),
        ("flux_sourceignore", "a", {"a": "b"}),
        ("flux_subst_from_earlier_sibling", "out", {"a": "b"}),
        ("flux_subst_from_sibling", "out", {"a": "b"}),
        ("flux_subst_functions", "example-com-tls", {"a": "b"}),
        ("flux_target_path", "out", {"v": '{"list":"a,b"}', "ns": "apps"}),
        ("flux_values_files", "out", {"v": '{"prod":1}', "ns": "apps"}),
        ("audit-subst-newline", "out", {"ca": "AAABBB", "nested": "x2"}),
    ],
)
def test_the_last_release_has_the_config_map_that_the_real_tool_renders(read, fault, name, expected):
    (config_map,) = objects_of(read(fault)[-1:], "ConfigMap")
    assert (config_map["metadata"]["name"], config_map["data"]) == (name, expected)


@pytest.mark.parametrize(("fault", "cause"), [("flux_subst_misc", "not set"), ("audit-subst-number", "data.num")])
def test_what_fails_in_flux_is_refused(read, fault, cause):
    with pytest.raises(InputError, match=cause) as error:
        read(fault)
    assert "[redacted]" not in str(error.value)


def test_a_quoted_variable_becomes_a_number(read):
    assert objects_of(read("flux_subst_quotes"), "Deployment")[0]["spec"]["replicas"] == 2


def test_a_kustomization_may_load_a_file_above_its_folder(read):
    assert [len(release.manifest.documents) for release in read("flux_load_restrictor")] == [1]


def test_common_annotations_stay_off_the_pod_template(read):
    (server,) = objects_of(read("flux_common_annotations"), "Deployment")
    assert [dig(part, "metadata", "annotations") for part in (server, template_of(server))] == [
        {"sidecar/inject": "false"},
        None,
    ]


def test_labels_without_selector_stay_out_of_the_selector(read):
    (server,) = objects_of(read("argo_label_without_selector"), "Deployment")
    assert (labels_of(server)["team"], server["spec"]["selector"]) == ("a", {"matchLabels": {"app": "w"}})


def test_a_managed_namespace_has_its_labels(read):
    assert list(map(labels_of, objects_of(read("argo_managed_namespace"), "Namespace"))) == [{"guard/ignore": "true"}]


def test_argocd_cm_adds_its_ignored_differences_to_every_application(read):
    release = read("argo_cm_ignore")[-1]
    configuration = release.manifest.webhooks[0].configuration.obj
    fields = [("webhooks", 0, "clientConfig", "caBundle"), ("webhooks", 0, "rules")]
    configuration["webhooks"][0]["clientConfig"]["caBundle"] = "a"
    assert [release.spec.sync_policy.ignores(configuration, field) for field in fields] == [True, False]


def test_an_encrypted_secret_gets_placeholders(read):
    (secret,) = objects_of(read("flux_sops"), "Secret")
    assert (secret["stringData"], "sops" in secret) == ({"k": "hookrace-placeholder"}, False)


def test_an_encrypted_secret_without_decryption_is_refused(write_files):
    write_files({"apps.yaml": kustomization("a", "a"), "a/s.yaml": (FAULTS / "gitops/flux_sops/a/s.yaml").read_text()})
    with pytest.raises(InputError, match=r"spec\.decryption"):
        Subject.read("apps.yaml")


def test_a_suspended_release_is_left_out(monkeypatch):
    monkeypatch.chdir(FAULTS / "gitops/flux_suspend")
    assert left_out("cluster") == {"a": "it is suspended"}


def app(name, replicas=1, **pod):
    deployment = workload(name=name)
    deployment["spec"]["replicas"] = replicas
    template_of(deployment)["spec"] |= pod
    return text_of(deployment)


PLATFORM = {
    "gate": GATE,
    "base": settings("base"),
    "priorities": text_of(obj("scheduling.k8s.io/v1", "PriorityClass", "high", value=1)),
    "unrelated": settings("unrelated"),
    "small": app("small", priorityClassName="high"),
    "large": app("large", replicas=500),
}


def write_platform(write_files):
    declarations = [
        kustomization(name, name, "dependsOn: [{name: base}]" if name == "gate" else "") for name in PLATFORM
    ]
    write_files({"apps.yaml": "".join(declarations)} | {f"{name}/all.yaml": text for name, text in PLATFORM.items()})


def test_only_releases_with_webhooks_what_they_receive_and_what_those_need_are_installed(write_files):
    write_platform(write_files)
    subject = Subject.read("apps.yaml")
    assert set(subject.releases) == {"gate", "base", "small", "priorities"}
    assert ["no room" in release.reason for release in subject.install.inputs.left_out] == [False, True]


@pytest.mark.parametrize(
    ("definition", "expected"), [(PLATFORM["priorities"], []), (settings("x"), ["PriorityClass high"])]
)
def test_what_a_skipped_release_defines_is_not_missing(write_files, definition, expected):
    write_platform(write_files)
    write_files({"priorities/all.yaml": definition})
    missing = Subject.read("apps.yaml", skip_release=["prior*"]).install.plan.missing_objects
    assert [entry.title for entry in missing if entry.title.startswith("Priority")] == expected


@pytest.mark.parametrize(
    ("fault", "expected"),
    [("two-barrier", []), ("argo_app_waves", []), ("flux_healthchecks", []), ("two-wait", ["Deployment"])],
)
def test_a_release_waits_for_a_webhook_server_only_if_the_real_tool_does(read, fault, expected):
    read(fault)
    install = Subject.read("cluster" if Path("cluster").exists() else "apps").install
    installers = [installer_for(batch, None) for batch in install.batches]
    awaited = PrerequisiteOrder(installers).awaited_documents(installers[-1])
    assert [document.ref.kind for document in awaited if document.ref.kind == "Deployment"] == expected
