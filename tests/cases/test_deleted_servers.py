"""Whether a GitOps tool brings back a server whose Deployment was deleted. For Flux, as the real controllers do."""

from pathlib import Path

import pytest
from e2e.check_command import check_all
from installs.inputs import Repository, Run
from installs.platform_faults import application

FLUX_INPUTS = Path(__file__).parents[1] / "faults/flux"
SELF_HEAL = "syncPolicy: {automated: {selfHeal: true}}"


def outage(name, application_text=""):
    folder = FLUX_INPUTS / name
    files = {file.relative_to(folder).as_posix(): file.read_text() for file in folder.rglob("*.*")}
    return Run(
        Repository(files | {"apps.yaml": application_text}, ("apps.yaml" if application_text else "cluster",)), "outage"
    )


RUNS = {
    "kustomization-with-a-guarded-object": outage("ks-self"),
    "kustomization": outage("ks-plain"),
    "helm-release-with-drift-detection": outage("hr-placeholder-drift"),
    "application-with-self-heal": outage("ks-plain", application("gate", "app", SELF_HEAL)),
    "application": outage("ks-plain", application("gate", "app")),
}


@pytest.fixture(scope="module")
def checked(tmp_path_factory):
    return check_all(RUNS, tmp_path_factory.mktemp("inputs"), "deleted-servers")


def was_deleted(result):
    return any(event.data.get("phase") == "delete-servers" for variant in result.variants for event in variant.timeline)


def test_a_guarded_object_in_the_servers_own_kustomization_keeps_it_from_coming_back(checked):
    result = checked["kustomization-with-a-guarded-object"]
    assert result.only_finding("self-deadlock").severity == "warning"
    assert result.ids("warning") == {"self-deadlock"}


@pytest.mark.parametrize("name", ["kustomization", "helm-release-with-drift-detection", "application-with-self-heal"])
def test_the_tool_brings_back_any_other_server(checked, name):
    assert was_deleted(checked[name])
    assert checked[name].ids("warning") == set()


def test_nothing_is_deleted_if_the_tool_does_not_correct_drift(checked):
    assert not was_deleted(checked["application"])
