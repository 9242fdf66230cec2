"""A dry run of a GitOps tree: what it says about releases that cannot be read, and about values from Secrets."""

import base64
from pathlib import Path

import pytest
from installs.inputs import INSTALLS
from unit.installers.declarations import SETTINGS_CHART, kustomization, settings
from unit.samples import obj, text_of, workload

from hookrace.checks.pipeline import run_check
from hookrace.core.config import Config
from hookrace.core.errors import InputError
from hookrace.install.loading import load_install

GATE = (INSTALLS / "cases/careful/good.yaml").read_text()
TOKEN = "Zq7vXk2Lp9Rw"
SUBSTITUTES_FROM_SECRET = "postBuild: {substituteFrom: [{kind: Secret, name: variables}]}"


def dry_run(**options):
    return run_check([Config(manifests=("apps.yaml",), dry_run=True, offline=True, **options)])


def in_flux_system(api_version, kind, name, **fields):
    return text_of(obj(api_version, kind, name) | {"metadata": {"name": name, "namespace": "flux-system"}} | fields)


def remote_helm_release(url, source="charts"):
    chart = {"spec": {"chart": "settings", "sourceRef": {"kind": "HelmRepository", "name": source}}}
    repository = in_flux_system("source.toolkit.fluxcd.io/v1", "HelmRepository", "charts", spec={"url": url})
    release = in_flux_system("helm.toolkit.fluxcd.io/v2", "HelmRelease", "remote", spec={"chart": chart})
    return f"{repository}---\n{release}"


def test_a_tree_without_a_webhook_is_shown_but_a_check_refuses_it(write_files):
    write_files({"apps.yaml": kustomization("app", "app"), "app/all.yaml": settings("app")})
    result = dry_run()
    assert (result.status, result.exit_status, len(result.check.dry_run.releases)) == ("not-run", 0, 1)
    with pytest.raises(InputError, match="no webhook"):
        load_install(Config(manifests=("apps.yaml",)))


def test_a_tree_whose_releases_are_all_left_out_is_shown(write_files):
    write_files({"apps.yaml": kustomization("app", "app", "suspend: true"), "app/all.yaml": GATE})
    assert dry_run().check.left_out == {"app": "it is suspended"}


@pytest.mark.parametrize(
    ("name", "keys"), [("variables", []), ("varaibles", ["missing-object:Secret/flux-system/variables"])]
)
def test_a_release_that_names_a_missing_secret_is_an_error(write_files, name, keys):
    apps = kustomization("gate", "gate") + kustomization("app", "app", SUBSTITUTES_FROM_SECRET)
    secret = in_flux_system("v1", "Secret", name, stringData={"A": "b"})
    write_files({"apps.yaml": apps + secret, "gate/all.yaml": GATE, "app/all.yaml": settings("app")})
    assert [finding.key for finding in dry_run().findings if finding.severity == "error"] == keys


def test_a_release_that_names_a_missing_source_is_an_error_with_the_nearest_name(write_files):
    release = remote_helm_release("https://charts.example", source="chrats")
    write_files({"apps.yaml": kustomization("gate", "gate") + release, "gate/all.yaml": GATE})
    (error,) = [finding for finding in dry_run().findings if finding.severity == "error"]
    assert error.key == "missing-object:HelmRepository/flux-system/chrats"
    assert "HelmRepository flux-system/charts" in error.summary


def test_variables_that_a_controller_fetches_become_placeholders_unless_they_have_a_default(write_files):
    external = in_flux_system(
        "external-secrets.io/v1", "ExternalSecret", "fetch", spec={"target": {"name": "variables"}}
    )
    config_map = text_of(obj("v1", "ConfigMap", "app", data={"domain": "${DOMAIN}", "zone": "${ZONE:=west}"}))
    write_files(
        {
            "apps.yaml": kustomization("gate", "gate", SUBSTITUTES_FROM_SECRET) + external,
            "gate/all.yaml": GATE,
            "gate/app.yaml": config_map,
        }
    )
    install = load_install(Config(manifests=("apps.yaml",)))
    assert install.manifest.of_kind("ConfigMap")[0].obj["data"] == {"domain": "hookrace-placeholder", "zone": "west"}
    assert any("placeholder" in note for note in install.notes)


@pytest.mark.parametrize(
    ("namespace", "keys"), [("flux-system", []), ("other", ["missing-object:Namespace/other@gate"])]
)
def test_the_cluster_has_the_controllers_own_namespace(write_files, namespace, keys):
    beside = text_of(obj("v1", "ConfigMap", "alerts", namespace))
    write_files({"apps.yaml": kustomization("gate", "gate"), "gate/all.yaml": GATE, "gate/beside.yaml": beside})
    assert [finding.key for finding in dry_run().findings] == keys


def substitutes_from(name):
    return f"postBuild: {{substituteFrom: [{{kind: ConfigMap, name: {name}}}]}}"


def test_missing_variables_are_one_error_and_the_releases_are_read_all_the_same(write_files):
    apps = kustomization("gate", "gate", substitutes_from("settings")) + kustomization(
        "settings", "settings", substitutes_from("from-terraform")
    )
    shared = in_flux_system("v1", "ConfigMap", "settings", data={"ZONE": "west", "ACCOUNT": "${ACCOUNT}"})
    app = text_of(obj("v1", "ConfigMap", "app", data={"zone": "${ZONE}"}))
    write_files({"apps.yaml": apps, "settings/all.yaml": shared, "gate/all.yaml": GATE, "gate/app.yaml": app})
    assert [finding.key for finding in dry_run().findings] == ["missing-object:ConfigMap/flux-system/from-terraform"]
    install = load_install(Config(manifests=("apps.yaml",)))
    assert install.manifest.of_kind("ConfigMap")[-1].obj["data"] == {"zone": "west"}


def test_a_release_that_a_placeholder_breaks_is_left_out(write_files):
    apps = kustomization("gate", "gate") + kustomization("app", "app", substitutes_from("from-terraform"))
    app = text_of(workload("app", replicas="${REPLICAS}"))
    write_files({"apps.yaml": apps, "gate/all.yaml": GATE, "app/all.yaml": app})
    assert list(dry_run().check.left_out) == ["app"]


@pytest.mark.parametrize(
    ("files", "error"),
    [
        ({"app/kustomization.yaml": "resources: [absent.yaml]"}, "absent.yaml"),
        ({"elsewhere/all.yaml": settings("app")}, "spec.path"),
        (
            {
                "app/first.yaml": text_of(workload("first", replicas="${REPLICAS}")),
                "app/second.yaml": text_of(workload("second", replicas="two")),
            },
            "not 'two'",
        ),
    ],
)
def test_a_release_that_is_broken_with_any_values_is_not_left_out(write_files, files, error):
    apps = kustomization("gate", "gate") + kustomization("app", "app", substitutes_from("from-terraform"))
    write_files({"apps.yaml": apps, "gate/all.yaml": GATE} | files)
    with pytest.raises(InputError, match=error):
        dry_run()


def write_a_release_without_its_values(write_files, template):
    source = {"kind": "GitRepository", "name": "flux-system"}
    spec = {"chart": {"spec": {"chart": "chart", "sourceRef": source}}, "valuesFrom": [{"kind": "Secret", "name": "v"}]}
    release = in_flux_system("helm.toolkit.fluxcd.io/v2", "HelmRelease", "app", spec=spec)
    files = {"apps.yaml": kustomization("gate", "gate") + release, "gate/all.yaml": GATE}
    write_files(files | SETTINGS_CHART | {"chart/templates/more.yaml": template})


@pytest.mark.parametrize("template", ['{{ required "set a token" .Values.token }}', "{{ .Values.absent.key }}"])
def test_a_chart_that_needs_the_unknown_values_is_left_out(write_files, template):
    write_a_release_without_its_values(write_files, template)
    assert list(dry_run().check.left_out) == ["app"]


def test_a_chart_with_a_syntax_error_is_not_left_out(write_files):
    write_a_release_without_its_values(write_files, "{{ if }}")
    with pytest.raises(InputError, match="parse error"):
        dry_run()


@pytest.fixture
def token_in_a_url(write_files):
    secret = in_flux_system("v1", "Secret", "variables", data={"TOKEN": base64.b64encode(TOKEN.encode()).decode()})
    files = {
        "apps.yaml": kustomization("parent", "parent", SUBSTITUTES_FROM_SECRET) + secret,
        "parent/all.yaml": remote_helm_release("https://charts.example/${TOKEN}/stable"),
    }
    write_files(files | SETTINGS_CHART)


def test_a_token_that_is_substituted_into_a_url_is_not_in_the_error(token_in_a_url):
    with pytest.raises(InputError, match="cannot be had") as raised:
        dry_run()
    assert TOKEN not in str(raised.value)


def test_a_token_that_is_substituted_into_a_url_is_not_in_the_result(token_in_a_url):
    Path("chart/templates/gate.yaml").write_text(
        GATE.replace("containers:", "serviceAccountName: absent\n      containers:")
    )
    result = dry_run(sources={"https://charts.example": "chart"})
    assert any("charts.example" in finding.file for finding in result.findings)
    assert TOKEN not in result.model_dump_json()
