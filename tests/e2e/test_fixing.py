"""A failing check passes after `git apply` of its fixes.diff, in a user's git repository."""

import re
import shutil
import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest
from e2e.shell import findings_in, run
from installs.faults import HARDENED_INSTALL
from installs.inputs import INSTALLS

from hookrace.cluster import records

CHECK_DRAIN = "hookrace check --only drain --fail-on warning"
PROFILES = 'manifests = "chart"\nnamespace = "acme"\n[profile.plain]\n[profile.ha]\nhelm-set = "replicas=2"\n'


def create_repository(folder, case, name):
    subprocess.run(["git", "init", "-q", folder], check=True)
    return shutil.copytree(INSTALLS / "cases" / case, folder / name)


def prove_apply_and_recheck(folder, command):
    run(f"{command} --prove-fixes", folder, 1)
    findings = findings_in(folder)
    run("git apply hookrace-out/fixes.diff", folder)
    run(command, folder)
    return findings


@pytest.fixture(scope="module")
def fixed(tmp_path_factory, kustomize):
    folders = [tmp_path_factory.mktemp(name) for name in ("chart", "kustomization")]
    create_repository(folders[0], "budget-in-values", "chart")
    create_repository(folders[1], "kustomize-prefix", "deploy")
    run("hookrace init", folders[0])
    with ThreadPoolExecutor() as pool:
        findings = pool.map(prove_apply_and_recheck, folders, [CHECK_DRAIN, f"{CHECK_DRAIN} deploy"])
    return list(zip(folders, findings, strict=True))


def test_a_chart_is_fixed_in_its_values_file(fixed):
    folder, findings = fixed[0]
    assert (findings["drain-blocked"].proved, findings["drain-blocked"].helm_set) == (
        True,
        ["budget.minAvailable=null", "budget.maxUnavailable=1"],
    )
    assert "maxUnavailable: 1" in (folder / "chart/values.yaml").read_text()


@pytest.mark.long
def test_a_cluster_booted_for_proofs_is_removed_if_there_is_nothing_to_prove(tmp_path):
    before = {record.name for record in records.all_records()}
    output = run(f"{CHECK_DRAIN} --prove-fixes --verbose {INSTALLS / HARDENED_INSTALL.path}", tmp_path)
    assert (
        len(set(re.findall(r"Creating the cluster (\S+) \.", output))),
        {record.name for record in records.all_records()} - before,
    ) == (2, set())


def test_a_kustomization_with_a_name_prefix_is_fixed_in_its_source_file(fixed):
    folder, findings = fixed[1]
    assert (findings["drain-blocked"].proved, findings["drain-blocked"].file) == (True, "deploy/all.yaml")
    assert "maxUnavailable: 1" in (folder / "deploy/all.yaml").read_text()


@pytest.mark.long
def test_only_the_profile_that_has_the_fault_is_named_and_replayed(tmp_path):
    create_repository(tmp_path, "budget-in-values", "chart")
    (tmp_path / "hookrace.toml").write_text(PROFILES)
    run(f"{CHECK_DRAIN} --prove-fixes", tmp_path, 1)
    finding = findings_in(tmp_path)["drain-blocked"]
    assert (finding.profiles, finding.proved) == (["plain"], True)
    run(f"{finding.replay} --fail-on warning", tmp_path, 1)


@pytest.mark.long
@pytest.mark.parametrize(
    ("case", "flags", "name"),
    [
        ("new-ca-each-upgrade/bad", "--only upgrade", "upgrade-gap"),
        ("placeholder-conflicts/bad", "--only upgrade", "upgrade-fails"),
        ("budget-in-values", "--only cold-start --platform gke", "blocked-by-firewall"),
    ],
)
def test_a_change_to_a_chart_is_proved(tmp_path, case, flags, name):
    create_repository(tmp_path, case, "chart")
    run(f"hookrace check chart {flags} --fail-on warning --prove-fixes", tmp_path, 1)
    finding = findings_in(tmp_path)[name]
    assert (finding.proved, bool(finding.changed_files)) == (True, True), finding
