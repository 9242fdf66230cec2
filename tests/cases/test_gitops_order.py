"""Which releases of a GitOps tree race with a webhook. The results for Flux are those of the real controllers."""

from pathlib import Path

import pytest
from e2e.check_command import check_all
from installs.inputs import Repository, Run

FAULTS = Path(__file__).parents[1] / "faults"
HEALTH_CHECK = """\
apiVersion: v1
kind: ConfigMap
metadata: {name: argocd-cm, namespace: argocd}
data: {resource.customizations.health.argoproj.io_Application: "return obj.status.health"}
"""


def cold_start(fault, path, **more_files):
    files = {file.relative_to(FAULTS / fault).as_posix(): file.read_text() for file in (FAULTS / fault).rglob("*.*")}
    return Run(
        Repository(files | {f"{path}/{name}.yaml": text for name, text in more_files.items()}, (path,)), "cold-start"
    )


RUNS = {
    "depends-on-another-release": cold_start("flux/two-barrier", "cluster"),
    "depends-on-the-webhook": cold_start("flux/two-wait", "cluster"),
    "later-wave": cold_start("gitops/argo_app_waves", "apps"),
    "later-wave-with-health-check": cold_start("gitops/argo_app_waves", "apps", settings=HEALTH_CHECK),
    "encrypted": cold_start("flux/ks-sops", "cluster"),
}


@pytest.fixture(scope="module")
def checked(tmp_path_factory):
    return check_all(RUNS, tmp_path_factory.mktemp("inputs"), "gitops-order")


@pytest.mark.parametrize(
    ("racing", "ordered"),
    [("depends-on-another-release", "depends-on-the-webhook"), ("later-wave", "later-wave-with-health-check")],
)
def test_a_release_races_unless_it_waits_for_the_webhooks_own_release(checked, racing, ordered):
    assert ["install-race" in checked[name].ids("warning") for name in (racing, ordered)] == [True, False]
    assert [checked[name].ids("error") for name in (racing, ordered)] == [set(), set()]


def test_an_encrypted_secret_is_installed(checked):
    assert checked["encrypted"].ids("error") == set()
