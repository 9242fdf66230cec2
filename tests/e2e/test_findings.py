"""A fault and its control for each way of installing, through `hookrace check`. `make cases` has many more."""

import pytest
from e2e import faults, platforms, releases, stand_ins
from e2e.check_command import check_all

FAULTS = {
    "kubectl-and-cert-manager": faults.FIRST["dns-name"],
    "helm-upgrade": releases.FIRST["new-path"],
    "helm-hook-jobs": stand_ins.FIRST["certgen"],
    "cluster-restart": platforms.FIRST["mutual"],
    "argocd-waves": platforms.FIRST["waves"],
    "flux-depends-on": platforms.FIRST["depends-on"],
}


@pytest.fixture(scope="module")
def checked(tmp_path_factory):
    return check_all(faults.runs_of(FAULTS), tmp_path_factory.mktemp("inputs"), "findings")


@pytest.mark.parametrize("name", FAULTS)
def test_the_fault_is_found_and_its_control_passes(checked, name):
    FAULTS[name].assert_found_and_cleared(checked[name], checked[f"{name}-fixed"])
