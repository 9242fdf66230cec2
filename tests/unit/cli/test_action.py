"""The GitHub Action: its inputs, and the steps that actionlint does not run."""

import json
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest
import typer
import yaml

from hookrace.cli.action import action_inputs, command_line
from hookrace.cli.main import app
from hookrace.core.errors import InputError
from scripts.action_inputs import ACTION_FILE, with_current_inputs

ROOT = Path(__file__).parents[3]
ACTION = yaml.safe_load(ACTION_FILE.read_text())
WORKFLOWS = [yaml.safe_load(path.read_text()) for path in ROOT.glob(".github/workflows/*.yml")]


def inputs(**given):
    """Return the inputs as GitHub passes them: all that are declared, and each as a string."""
    defaults = {name: declaration.get("default", "") for name, declaration in ACTION["inputs"].items()}
    return defaults | {name.strip("_").replace("_", "-"): value for name, value in given.items()}


def test_the_declared_inputs_are_those_of_config():
    text = ACTION_FILE.read_text()
    assert text == with_current_inputs(text), "run: python scripts/action_inputs.py"
    assert set(ACTION["inputs"]) == {*action_inputs(), "artifact-name"}


@pytest.mark.parametrize(
    ("given", "expected"),
    [
        (
            {"manifests": "my file.yaml\n\n $(echo x) *\n", "fail_on": "warning"},
            ["check", "--fail-on=warning", "--out=hookrace-out", "--", "my file.yaml", "$(echo x) *"],
        ),
        (
            {"config": "c.toml", "from_": "git:v1", "helm_set": "a=b c\nd=1,2", "out": "o"},
            ["check", "--from=git:v1", "--helm-set=a=b c", "--helm-set=d=1,2", "--out=o", "--config=c.toml", "--"],
        ),
        (
            {"scenarios": "a", "install": "my dir\nb", "workload": "w", "set": "x=1,2", "out": "o"},
            ["run", "--install=my dir", "--install=b", "--workload=w", "--set=x=1,2", "--out=o", "--", "a"],
        ),
        (
            {"scenarios": "a", "config": "c.toml", "namespace": "n", "out": "o"},
            ["run", "--namespace=n", "--out=o", "--config=c.toml", "--", "a"],
        ),
        (
            {"manifests": "a", "pull": "True", "prove_fixes": "false", "verbose": "false", "out": "o"},
            ["check", "--pull", "--no-prove-fixes", "--out=o", "--", "a"],
        ),
    ],
)
def test_inputs_become_arguments(given, expected):
    assert command_line(inputs(**given)) == expected


@pytest.mark.parametrize("command", ["check", "run"])
def test_the_command_takes_every_input_that_goes_with_it(command):
    given = {}
    for name, action_input in action_inputs().items():
        if command in action_input.flags:
            given[name] = "true" if action_input.field.value_type is bool else "1"
    _, *arguments = command_line(given)
    parsed = typer.main.get_command(app).commands[command].make_context(command, arguments).params
    assert len(parsed) == len(given)
    assert [name for name, value in parsed.items() if not value] == []


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({}, "either manifests or scenarios"),
        ({"manifests": "a", "scenarios": "b"}, "either manifests or scenarios"),
        ({"manifests": "a", "repeat": "2"}, "repeat can only be used together with scenarios"),
        ({"manifests": "a", "install": "b"}, "install can only be used together with scenarios"),
        ({"scenarios": "a", "install": "b", "only": "c"}, "only can only be used together with manifests"),
        ({"scenarios": "a", "namespace": "b"}, "namespace can only be used together with manifests or install"),
        ({"scenarios": "a", "workload": "b"}, "workload can only be used together with install"),
        ({"manifests": "a", "pull": "yes"}, "pull must be true or false"),
        ({"manifests": "a", "out": ""}, "out must name a folder"),
    ],
)
def test_inputs_that_do_not_go_together_are_refused(given, message):
    with pytest.raises(InputError, match=message):
        command_line(inputs(**given))


@pytest.mark.parametrize(
    ("given", "message"),
    [({}, "::error::give either"), ({"manifests": "$(echo absent).yaml"}, "$(echo absent).yaml: No such file")],
)
def test_the_step_runs_hookrace_and_passes_its_status_on(given, message, tmp_path):
    step = next(step for step in ACTION["runs"]["steps"] if step.get("id") == "run")
    (variable,) = (name for name, expression in step["env"].items() if expression == "${{ toJSON(inputs) }}")
    env = {"PYTHON": sys.executable, "GITHUB_OUTPUT": str(tmp_path / "output"), variable: json.dumps(inputs(**given))}
    (tmp_path / "typer.py").write_text("raise SystemExit('imported from the checkout')")
    shell = ["bash", "--noprofile", "--norc", "-eo", "pipefail", "-c", step["run"]]
    done = subprocess.run(shell, env=os.environ | env, cwd=tmp_path, capture_output=True, text=True)
    assert message in done.stdout + done.stderr
    assert (done.returncode, (tmp_path / "output").read_text()) == (2, "status=2\n")


def test_no_expression_reaches_a_shell():
    jobs = [ACTION["runs"], *(job for workflow in WORKFLOWS for job in workflow["jobs"].values())]
    scripts = [step["run"] for job in jobs for step in job["steps"] if "run" in step]
    assert len(scripts) > 4
    assert [script for script in scripts if "${{" in script] == []


def test_workflows_can_only_read():
    assert {str(workflow["permissions"]) for workflow in WORKFLOWS} == {"{'contents': 'read'}"}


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
