"""hookrace as users install and run it: from a wheel or git, in another repository, under xdist and in shards."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from e2e import shell
from e2e.machine import QUICK_SCENARIO
from installs.inputs import INSTALLS

CHECKOUT = Path(__file__).parents[2]
EXAMPLE = CHECKOUT / "docs/examples/test_slow_webhook.py"
FAILING_TEST = """
@pytest.mark.hookrace(slow_webhook, policy="Ignore", delay=[5, 77])
def test_wrong(outcome):
    assert outcome.verdict == "healthy"
"""
SKIPPING_TESTS = """
import pytest

@pytest.mark.skipif(True, reason="not today")
@pytest.mark.hookrace("ready-too-early", readiness="tls", startup_delay=600)
def test_skipped(outcome): ...

@pytest.mark.hookrace("schema-tightening", rules="unchanged")
def test_quick(outcome): assert outcome.verdict == "healthy"
"""


def pip(*arguments):
    subprocess.run([sys.executable, "-m", "pip", "--quiet", *arguments], check=True)


@pytest.mark.parametrize("source", ["wheel", pytest.param("git", marks=pytest.mark.long)])
def test_an_installed_copy_runs_outside_the_checkout(machine, tmp_path, source):
    requirement = f"git+{CHECKOUT.as_uri()}"
    if source == "wheel":
        pip("wheel", "--no-deps", "--wheel-dir", tmp_path, CHECKOUT)
        (requirement,) = tmp_path.glob("*.whl")
    pip("install", "--no-deps", "--target", tmp_path / "site", requirement)
    assert {path.name for path in (tmp_path / "site").iterdir() if path.suffix != ".dist-info"} == {"hookrace", "bin"}
    env = {"PYTHONPATH": str(tmp_path / "site")}
    fixtures_lookup = machine.start(
        "-c", "from hookrace.core.bundled import bundled; print(bundled('fixtures'))", env=env
    ).expect_exit(0)
    assert fixtures_lookup.output.startswith(str(tmp_path))
    machine.ensure_kept_cluster()
    run = machine.hookrace("run", *QUICK_SCENARIO, "--fail-on=delayed", env=env).expect_exit(0)
    assert run.result.variants[0].admission.mutated == 1


@pytest.mark.long
def test_init_and_check_work_from_a_wheel_in_a_new_repository(tmp_path):
    pip("wheel", "--no-deps", "--wheel-dir", tmp_path, CHECKOUT)
    subprocess.run([sys.executable, "-m", "venv", tmp_path / "venv"], check=True)
    subprocess.run([tmp_path / "venv/bin/pip", "install", "--quiet", *tmp_path.glob("*.whl")], check=True)
    subprocess.run(["git", "init", "-q", folder := tmp_path / "repository"], check=True)
    shutil.copytree(INSTALLS / "cases/budget-in-values", folder / "charts/gate")
    path = f"{tmp_path / 'venv/bin'}:{os.defpath}:/usr/sbin:/sbin"
    shell.run("hookrace init && hookrace check", folder, PATH=path, PYTHONPATH="")
    assert "charts/gate/values.yaml" in shell.findings_in(folder)["drain-blocked"].changed_files


def test_the_docs_example_in_another_repository_under_xdist(machine, tmp_path):
    """A failing test is added to the example, and -k limits that test to one variant."""
    (tmp_path / EXAMPLE.name).write_text(EXAMPLE.read_text() + FAILING_TEST)
    kept = machine.ensure_kept_cluster()
    run = machine.start("-m", "pytest", "-n2", "-k", "not delay:77", tmp_path).expect_exit(1)
    assert "1 failed, 2 passed" in run.output
    assert run.output.count("slow-webhook/Ignore: degraded (webhook-not-ready)") == 1
    assert "test_slow_webhook.py:slow-webhook --set policy=Ignore" in run.output
    statuses = {outcome.id: sorted(test.status for test in outcome.tests) for outcome in run.result.variants}
    assert statuses == {"slow-webhook/Fail": ["passed"], "slow-webhook/Ignore": ["failed", "passed"]}
    assert machine.clusters() == [kept]


def test_the_variant_of_a_skipped_test_is_dropped_quietly(machine, tmp_path):
    (tmp_path / "test_skipping.py").write_text(SKIPPING_TESTS)
    machine.ensure_kept_cluster()
    result = machine.start("-m", "pytest", tmp_path).expect_exit(0).result
    assert ([outcome.scenario for outcome in result.variants], result.incomplete) == (["schema-tightening"], [])


def test_a_workload_that_the_api_server_rejects_is_bad_input(machine, tmp_path):
    manifests = CHECKOUT / "tests/installs/manifests"
    (tmp_path / "app.yaml").write_text(
        (manifests / "tagger-workload.yaml").read_text().replace("name: shop,", "name: Shop,")
    )
    machine.ensure_kept_cluster()
    install = (f"--install={manifests / 'tagger.yaml'}", f"--workload={tmp_path / 'app.yaml'}")
    run = machine.hookrace("run", "startup-matrix", *install, "--jobs=1", "--set=ordering=as-written").expect_exit(2)
    assert re.search(r"app\.yaml:2: .*Invalid value: \"Shop\"", run.output)
    assert [outcome.verdict for outcome in run.result.variants] == ["error"] * 8
    assert sum(len(outcome.timeline) > 1 for outcome in run.result.variants) == 1


def test_shards_merge_and_a_missing_shard_is_reported(machine):
    machine.ensure_kept_cluster()
    shards = [
        machine.hookrace("run", "schema-tightening", "--fail-on=delayed", f"--shard={index}/2") for index in (1, 2)
    ]
    folders = [run.out for run in shards if run.process.wait(120) in (0, 1)]
    merged = machine.hookrace("report", *folders).expect_exit(1)
    assert sorted(outcome.params["rules"] for outcome in merged.result.variants) == [
        "never-ratcheted",
        "tightened",
        "unchanged",
    ]
    assert "2/2" in machine.hookrace("report", folders[0]).expect_exit(3).result.incomplete[0]
