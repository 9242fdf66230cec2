"""`hookrace init`."""

import json
import shutil
import subprocess
from pathlib import Path
from types import SimpleNamespace

import pytest
import yaml
from installs.inputs import INSTALLS
from unit.cli.commands import invoke
from unit.fixes.test_source_changes import CHART, write
from unit.install.test_git_history import git
from unit.samples import configuration, crd, service, text_of, workload

from hookrace import Subject
from hookrace.core.config import load_check_configs
from hookrace.core.errors import InputError
from hookrace.init import workflow
from hookrace.machine import conda

WORKFLOW = Path(".github/workflows/hookrace.yml")


@pytest.fixture(autouse=True)
def repository(tmp_path, monkeypatch):
    subprocess.run(["git", "init", "-q", tmp_path], check=True)
    monkeypatch.chdir(tmp_path)
    installed_from(monkeypatch, {"url": "https://github.com/acme/hookrace.git", "vcs_info": {"commit_id": "abc"}})


def installed_from(monkeypatch, origin):
    package = SimpleNamespace(version="1.2.3", read_text=lambda _: origin and json.dumps(origin))
    monkeypatch.setattr(workflow, "distribution", lambda _: package)


def checked():
    """Return the paths of each profile, and fail if a check could not read them."""
    return {config.profile_name: [Subject.from_config(config).name] for config in load_check_configs()}


def step(file=WORKFLOW):
    return yaml.safe_load(file.read_text())["jobs"]["check"]["steps"][-1]


@pytest.mark.parametrize("folder", [".", 'charts/a "gate"'])
def test_one_chart_becomes_the_manifests_and_the_workflow_pins_this_version(folder):
    write(folder, CHART)
    write("other", {"Chart.yaml": CHART["Chart.yaml"], "templates/a.yaml": "apiVersion: v1\nkind: ConfigMap\n"})
    invoke("init")
    assert checked() == {"": [folder]}
    assert step() == {"uses": "acme/hookrace@abc", "with": {"config": "hookrace.toml", "pull": True}}


def test_several_become_profiles_without_bases_subcharts_and_what_cannot_be_read(kustomize):
    write("chart", CHART)
    write("chart/charts/inner", CHART | {"Chart.yaml": "apiVersion: v2\nname: inner\nversion: 1.0.0\n"})
    Path("chart/templates/all.yaml").unlink()
    write("needs-values", CHART | {"templates/more.yaml": '{{ fail "unsupported" }}'})
    shutil.copytree(INSTALLS / "cases/kustomize-prefix", "config/base")
    write("config", {f"{overlay}/kustomization.yaml": "resources: [../base]\n" for overlay in ("dev", "prod")})
    assert "needs-values. This install cannot be read" in invoke("init").output
    assert checked() == {"chart": ["chart"], "config-dev": ["config/dev"], "config-prod": ["config/prod"]}
    assert "\n# [profile.needs-values]\n" in Path("hookrace.toml").read_text()


def test_each_setting_in_a_comment_is_one():
    write("chart", CHART)
    invoke("init")
    text = Path("hookrace.toml").read_text()
    lines = [line.removeprefix("# ") if line.startswith("# [") or " = " in line else line for line in text.splitlines()]
    Path("hookrace.toml").write_text("\n".join(lines))
    configs = [(config.profile_name, config.fail_on, config.pull) for config in load_check_configs()]
    assert configs == [("default", "warning", True), ("ha", "warning", True)]


@pytest.mark.parametrize("settings", [{"hookrace.toml": "# mine\n"}, {"pyproject.toml": "[tool.hookrace]\n"}])
def test_it_overwrites_nothing(settings):
    files = {f"chart/{name}": text for name, text in CHART.items()} | settings | {str(WORKFLOW): "# mine too\n"}
    write(".", files)
    assert invoke("init").output.count("already exists") == 2
    present = [path for path in Path().rglob("*") if path.is_file() and path.parts[0] != ".git"]
    assert {str(path): path.read_text() for path in present} == files


def test_in_a_folder_of_a_repository_the_workflow_goes_to_its_top(monkeypatch):
    write("deploy/chart", CHART)
    monkeypatch.chdir("deploy")
    invoke("init")
    assert step(".." / WORKFLOW)["with"] == {"config": "deploy/hookrace.toml", "pull": True}


def test_with_no_webhook_nothing_is_written():
    with pytest.raises(InputError, match="nothing was written"):
        invoke("init")
    assert [path.name for path in Path().iterdir()] == [".git"]


def test_a_webhook_inside_an_archived_dependency_is_found():
    write(".hidden/gate", CHART)
    write("umbrella", {"Chart.yaml": "apiVersion: v2\nname: umbrella\nversion: 1.0.0\n"})
    Path(shutil.make_archive("umbrella/charts/gate-1.0.0", "gztar", ".hidden", "gate")).rename(
        "umbrella/charts/gate.tgz"
    )
    invoke("init")
    assert checked() == {"": ["umbrella"]}


@pytest.mark.parametrize(
    ("fault", "expected"),
    [
        ("init-picks-test-overlay", [["config/default"]]),
        ("init-wrapper-chart-all-clear", [["apps/hook"]]),
        ("init-profile-twice", [["charts/gate"], ["charts/gate-2"], ["charts-gate"]]),
    ],
)
def test_what_the_project_ships_is_picked_and_can_be_read(kustomize, fault, expected):
    shutil.copytree(INSTALLS.parent / "faults" / fault, ".", dirs_exist_ok=True)
    invoke("init")
    assert list(checked().values()) == expected


def test_a_file_with_the_whole_install_is_picked_if_there_is_no_chart_or_kustomization():
    whole = (INSTALLS / "cases/careful/good.yaml").read_text()
    write(".", {"deploy/install.yaml": whole, "test/e2e.yaml": whole, "deploy/old/install.yaml": whole})
    invoke("init")
    assert checked() == {"": ["deploy/install.yaml"]}


def test_each_value_that_a_chart_requires_is_asked_for_by_name():
    template = '# {{ required "a key" .Values.key }} {{ .Values.cluster.name | required "Name the cluster" }}'
    write("chart", CHART | {"templates/more.yaml": template, "values.yaml": CHART["values.yaml"] + "cluster: {}"})
    output = invoke("init").output
    assert ("value key" in output, "value cluster.name" in output, checked()) == (True, True, {"": ["chart"]})


@pytest.mark.parametrize(("tag", "expected"), [("gate-1.0.0", ("git:latest",)), ("nightly", ())])
def test_the_latest_release_is_upgraded_from_if_there_is_one(tag, expected):
    write("chart", CHART)
    for command in ("add .", "commit -m first", f"tag {tag}"):
        git(*command.split())
    invoke("init")
    assert [config.from_ for config in load_check_configs()] == [expected]


@pytest.mark.parametrize("is_from_github", [True, False])
def test_the_workflow_is_valid_and_evaluates_no_part_of_a_path(monkeypatch, is_from_github):
    if not is_from_github:
        installed_from(monkeypatch, None)
    write("${{ secrets.A }}/chart", CHART)
    with monkeypatch.context() as inside:
        inside.chdir("${{ secrets.A }}")
        invoke("init")
    text = WORKFLOW.read_text()
    assert "${{ '${{' }} secrets.A }}/hookrace.toml" in text
    assert set(yaml.load(text, yaml.BaseLoader)["on"]) >= {"pull_request", "push", "merge_group"}
    subprocess.run([conda.cached("actionlint", ["bin/actionlint"]) / "bin/actionlint", WORKFLOW], check=True)


def test_plain_files_with_their_crds_are_picked_if_no_kustomization_builds(kustomize):
    whole = (INSTALLS / "cases/careful/good.yaml").read_text()
    files = {"install/operator.yaml": whole, "install/crds.yaml": text_of(crd()), "config/base/all.yaml": whole}
    write(".", files | {"config/base/kustomization.yaml": "resources: [all.yaml]\nunknown: field\n"})
    invoke("init")
    assert [config.manifests for config in load_check_configs()] == [("install/crds.yaml", "install/operator.yaml")]


@pytest.mark.parametrize(("has_chart", "expected"), [(True, [("chart",)]), (False, [("config/default",)])])
def test_a_kustomization_that_lacks_an_object_is_picked_only_if_no_install_is_whole(kustomize, has_chart, expected):
    incomplete = text_of(service(), workload(pod={"serviceAccountName": "absent"}), configuration())
    write("config/default", {"kustomization.yaml": "resources: [all.yaml]\n", "all.yaml": incomplete})
    if has_chart:
        write("chart", CHART | {"templates/all.yaml": (INSTALLS / "cases/careful/good.yaml").read_text()})
    assert ("ServiceAccount guard/absent" in invoke("init").output) is has_chart
    assert [config.manifests for config in load_check_configs()] == expected


def test_a_chart_that_needs_settings_is_picked_over_plain_files():
    write("chart", CHART | {"templates/more.yaml": '{{ fail "unsupported" }}'})
    write("assets", {"other-product.yaml": (INSTALLS / "cases/careful/good.yaml").read_text()})
    invoke("init")
    assert [config.manifests for config in load_check_configs()] == [("chart",)]
