"""Which releases of a GitOps tree race with a webhook. The results for Flux are those of the real controllers."""

from pathlib import Path

import pytest
from e2e.check_command import check_all
from installs.inputs import Repository, Run
from installs.platform_faults import application

FAULTS = Path(__file__).parents[1] / "faults"
HEALTH_CHECK = """\
apiVersion: v1
kind: ConfigMap
metadata: {name: argocd-cm, namespace: argocd}
data: {resource.customizations.health.argoproj.io_Application: "return obj.status.health"}
"""


WAVES = application("guard", "guard") + application("user", "user", wave=1)


def cold_start(fault, applications=""):
    """With `applications`, Argo CD installs the input's folders in place of Flux."""
    folder = FAULTS / "flux" / fault
    files = {file.relative_to(folder).as_posix(): file.read_text() for file in folder.rglob("*.*")}
    repository = Repository(files | {"apps.yaml": applications}, ("apps.yaml" if applications else "cluster",))
    return Run(repository, "cold-start")


RUNS = {
    "depends-on-another-release": cold_start("two-barrier"),
    "depends-on-the-webhook": cold_start("two-wait"),
    "later-wave": cold_start("two-wait", WAVES),
    "later-wave-with-health-check": cold_start("two-wait", WAVES + HEALTH_CHECK),
    "encrypted": cold_start("ks-sops"),
}


@pytest.fixture(scope="module")
def checked(tmp_path_factory):
    return check_all(RUNS, tmp_path_factory.mktemp("inputs"), "gitops-order")


@pytest.mark.parametrize(
    ("racing", "severity", "ordered"),
    [
        ("depends-on-another-release", "warning", "depends-on-the-webhook"),
        ("later-wave", "error", "later-wave-with-health-check"),  # Argo CD does not retry a manual sync.
    ],
)
def test_a_release_races_unless_it_waits_for_the_webhooks_own_release(checked, racing, severity, ordered):
    assert checked[racing].only_finding("install-race").severity == severity
    assert [checked[name].ids("warning") for name in (racing, ordered)] == [{"install-race"}, set()]


def test_an_encrypted_secret_is_installed(checked):
    assert checked["encrypted"].ids("error") == set()
