"""What actionlint does not check: action.yml's steps."""

import os
import re
import subprocess
from pathlib import Path

import pytest
import yaml

ROOT = Path(__file__).parents[3]
ACTION = yaml.safe_load((ROOT / "action.yml").read_text())
WORKFLOWS = [yaml.safe_load(path.read_text()) for path in ROOT.glob(".github/workflows/*.yml")]


@pytest.fixture
def run_step(tmp_path):
    """Run the action's main step as GitHub would, with a hookrace that prints its arguments."""
    (fake := tmp_path / "hookrace").write_text('#!/bin/sh\nprintf "%s\\n" "$@"\nexit 1\n')
    fake.chmod(0o755)
    step = next(step for step in ACTION["runs"]["steps"] if step.get("id") == "run")

    def run(**inputs):
        env = {"PATH": os.environ["PATH"], "HOOKRACE": str(fake), "GITHUB_OUTPUT": str(tmp_path / "output")}
        for variable, expression in step["env"].items():
            if match := re.fullmatch(r"\$\{\{ inputs\.(\S+) }}", expression):
                env[variable] = inputs.get(match[1].replace("-", "_"), ACTION["inputs"][match[1]].get("default", ""))
        shell = ["bash", "--noprofile", "--norc", "-eo", "pipefail", "-c", step["run"]]
        done = subprocess.run(shell, env=env, cwd=tmp_path, capture_output=True, text=True)
        return done.returncode, done.stdout.splitlines()

    return run


def test_no_expression_reaches_a_shell():
    jobs = [ACTION["runs"], *(job for workflow in WORKFLOWS for job in workflow["jobs"].values())]
    scripts = [step["run"] for job in jobs for step in job["steps"] if "run" in step]
    assert len(scripts) > 4
    assert [script for script in scripts if "${{" in script] == []


def test_the_action_uses_exactly_the_inputs_it_declares():
    assert set(re.findall(r"inputs\.([\w-]+)", str(ACTION["runs"]))) == set(ACTION["inputs"])


def test_workflows_can_only_read():
    assert {str(workflow["permissions"]) for workflow in WORKFLOWS} == {"{'contents': 'read'}"}


def test_paths_reach_check_as_typed_and_its_status_comes_back(run_step):
    assert run_step(manifests="my file.yaml\n\n$(echo x) *\n", fail_on="warning") == (
        1,
        ["check", "--fail-on=warning", "--out=hookrace-out", "--", "my file.yaml", "$(echo x) *"],
    )


def test_settings_reach_run(run_step):
    _, args = run_step(scenarios="a", set="x=1,2\ny=3\n", shard="1/2", kubernetes_version="1.34", out="o")
    assert args == ["run", "--set=x=1,2", "--set=y=3", "--shard=1/2", "--kubernetes-version=1.34", "--out=o", "--", "a"]


@pytest.mark.parametrize(
    "inputs",
    [{}, {"manifests": "a", "scenarios": "b"}, {"manifests": "a", "shard": "1/2"}, {"scenarios": "a", "only": "b"}],
)
def test_inputs_that_do_not_go_together_are_refused(run_step, inputs):
    status, (line,) = run_step(**inputs)
    assert status == 2 and line.startswith("::error::")
