"""From red to green by `git apply`, in a repository as a user has it."""

import re
import shutil
import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest
from e2e.shell import findings_in, run
from installs.faults import CAREFUL
from installs.inputs import INSTALLS

from hookrace.cluster import records

DRAIN = "hookrace check --only drain --fail-on warning"
PROFILES = 'manifests = "chart"\nnamespace = "acme"\n[profile.plain]\n[profile.ha]\nhelm-set = "replicas=2"\n'


def repository(folder, case, name):
    subprocess.run(["git", "init", "-q", folder], check=True)
    return shutil.copytree(INSTALLS / "cases" / case, folder / name)


def red_then_green(folder, command):
    run(f"{command} --prove-fixes", folder, 1)
    found = findings_in(folder)
    run("git apply hookrace-out/fixes.diff", folder)
    run(command, folder)
    return found


@pytest.fixture(scope="module")
def fixed(tmp_path_factory, kustomize):
    folders = [tmp_path_factory.mktemp(each) for each in ("chart", "kustomization")]
    repository(folders[0], "budget-in-values", "chart")
    repository(folders[1], "kustomize-prefix", "deploy")
    run("hookrace init", folders[0])
    with ThreadPoolExecutor() as pool:
        found = pool.map(red_then_green, folders, [DRAIN, f"{DRAIN} deploy"])
    return list(zip(folders, found, strict=True))


def test_a_chart_goes_green_by_its_value(fixed):
    folder, found = fixed[0]
    assert (found["drain-blocked"].proved, found["drain-blocked"].helm_set) == (
        True,
        ["budget.minAvailable=null", "budget.maxUnavailable=1"],
    )
    assert "maxUnavailable: 1" in (folder / "chart/values.yaml").read_text()


@pytest.mark.long
def test_a_cluster_that_was_booted_for_a_proof_of_nothing_is_removed(tmp_path):
    before = {each.name for each in records.every()}
    output = run(f"{DRAIN} --prove-fixes --verbose {INSTALLS / CAREFUL.path}", tmp_path)
    assert (
        len(set(re.findall(r"Creating the cluster (\S+) \.", output))),
        {each.name for each in records.every()} - before,
    ) == (2, set())


def test_a_kustomization_with_a_prefix_goes_green_by_its_own_file(fixed):
    folder, found = fixed[1]
    assert (found["drain-blocked"].proved, found["drain-blocked"].file) == (True, "deploy/all.yaml")
    assert "maxUnavailable: 1" in (folder / "deploy/all.yaml").read_text()


@pytest.mark.long
def test_only_the_profile_that_has_the_fault_is_named_and_replayed(tmp_path):
    repository(tmp_path, "budget-in-values", "chart")
    (tmp_path / "hookrace.toml").write_text(PROFILES)
    run(f"{DRAIN} --prove-fixes", tmp_path, 1)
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
    repository(tmp_path, case, "chart")
    run(f"hookrace check chart {flags} --fail-on warning --prove-fixes", tmp_path, 1)
    finding = findings_in(tmp_path)[name]
    assert (finding.proved, bool(finding.changed_files)) == (True, True), finding
