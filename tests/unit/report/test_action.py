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
    [
        {},
        {"manifests": "a", "scenarios": "b"},
        {"manifests": "a", "jobs": "2"},
        {"manifests": "a", "install": "b"},
        {"manifests": "a", "workload": "b"},
        {"scenarios": "a", "only": "b"},
        {"scenarios": "a", "then": "b"},
        {"scenarios": "a", "platform": "aks"},
        {"scenarios": "a", "install": "b", "only": "c"},
        {"scenarios": "a", "namespace": "b"},
        {"scenarios": "a", "workload": "b"},
    ],
)
def test_inputs_that_do_not_go_together_are_refused(run_step, inputs):
    status, (line,) = run_step(**inputs)
    assert status == 2 and line.startswith("::error::")


def test_an_install_reaches_run(run_step):
    _, args = run_step(scenarios="a", install="my dir\nb\n", namespace="n", workload="w", image="i:1\nj:2", probe="p")
    flags = ["--install=my dir", "--install=b", "--workload=w", "--image=i:1", "--image=j:2", "--probe=p"]
    assert args == ["run", "--namespace=n", *flags, "--out=hookrace-out", "--", "a"]


def test_pull_is_true_or_false(run_step):
    assert ["--pull" in run_step(manifests="a", pull=each)[1] for each in ("true", "True", "false")] == [
        True,
        True,
        False,
    ]
    assert run_step(manifests="a", pull="yes")[0] == 2


def test_the_inputs_of_a_release_reach_check(run_step):
    inputs = {"from": "git:v1", "registered": "r", "values": "v\nw", "helm_set": "a=b c", "release": "mine"}
    _, args = run_step(manifests="a", **inputs)
    expected = ["--from=git:v1", "--registered=r", "--values=v", "--values=w", "--helm-set=a=b c", "--release=mine"]
    assert args == ["check", *expected, "--out=hookrace-out", "--", "a"]


def test_later_parts_and_the_platform_reach_check(run_step):
    _, args = run_step(manifests="a", then="b\nc", platform="aks")
    assert args == ["check", "--then=b", "--then=c", "--platform=aks", "--out=hookrace-out", "--", "a"]


def test_images_and_probes_reach_check(run_step):
    _, args = run_step(manifests="a", image="i:1", probe="p\nq")
    assert args == ["check", "--image=i:1", "--probe=p", "--probe=q", "--out=hookrace-out", "--", "a"]


@pytest.mark.parametrize("earlier", ["", "/theirs"])
def test_python_finds_its_library_wherever_the_tool_cache_is(tmp_path, earlier):
    steps = {step.get("id"): step for step in ACTION["runs"]["steps"]}
    wanted = f"{tmp_path}/tool cache/lib:{earlier}".rstrip(":")
    (python := tmp_path / "tool cache/bin/python").parent.mkdir(parents=True)
    # It starts only with its own libraries first, and its venv is a copy of it.
    python.write_text(
        f'#!/bin/sh\n[ "$LD_LIBRARY_PATH" = "{wanted}" ] || exit 127\n'
        'if [ "$3" = venv ]; then mkdir "$4/bin" && cp "$0" "$4/bin/python"; fi\n'
    )
    python.chmod(0o755)
    env = {"PATH": os.environ["PATH"], "HOME": tmp_path, "RUNNER_TEMP": tmp_path, "LD_LIBRARY_PATH": earlier}
    env |= {"PYTHON": python, "GITHUB_ACTION_PATH": ROOT, "GITHUB_OUTPUT": tmp_path / "output"}
    subprocess.run(["bash", "-eo", "pipefail", "-c", steps["install"]["run"]], env=env, check=True)
    outputs = dict(line.split("=", 1) for line in (tmp_path / "output").read_text().splitlines())
    passed_on = re.fullmatch(r"\$\{\{ steps\.install\.outputs\.(\w+) }}", steps["run"]["env"]["LD_LIBRARY_PATH"])
    assert outputs[passed_on[1]] == wanted


def test_a_hidden_folder_is_uploaded_without_what_is_hidden_inside_it():
    (upload,) = (step["with"] for step in ACTION["runs"]["steps"] if "upload-artifact" in step.get("uses", ""))
    assert upload["include-hidden-files"] is True
    assert upload["path"].replace("${{ inputs.out }}", ".reports").split() == [".reports", "!.reports/**/.*"]
