"""The input has a different marker in every place that can hold a private value. No output may contain a marker."""

import base64
import re
import shlex
import shutil
import subprocess

import pytest
from e2e.machine import GITHUB_ACTIONS_ENV, Machine
from installs.inputs import INSTALLS

from hookrace.machine import cache

SOURCE = INSTALLS / "cases/helm-set-password"
# The last object is invalid, so that the API server and Helm quote its value in their errors.
EXTRA_TEMPLATES = """---
apiVersion: v1
kind: ConfigMap
metadata:
  name: settings
  namespace: acme
  annotations: {note: CANARYannotation08, set: {{ .Values.dbPassword | quote }}}
data: {app.ini: "word = CANARYconfigMap09"}
binaryData: {blob: {{ b64enc "CANARYbinary10" }}}
---
apiVersion: v1
kind: Secret
metadata: {name: encoded, namespace: acme}
data: {word: {{ b64enc "CANARYsecretData11" }}}
---
apiVersion: other.example/v1
kind: Account
metadata: {name: mine, namespace: acme}
spec: {word: CANARYcustom12}
---
apiVersion: v1
kind: Service
metadata: {name: rejected, namespace: acme}
spec: {type: ExternalName, externalName: "CANARYrejected13:{{ .Values.dbPassword }}"}
"""


def leaks_of(run):
    """Return the markers, plain or in base64, in the terminal output, the reports and the job summary, by file."""
    marker_prefixes = ["CANAR", base64.b64encode(b"CANARY").decode()]
    written = [file for file in run.folder.glob("**/*") if file.is_file()]
    assert {"log", "result.json", "report.html", "junit.xml", "step-summary.md"} <= {file.name for file in written}
    matches = ((file, re.findall(rf"(?:{'|'.join(marker_prefixes)})\w*", file.read_text(), re.I)) for file in written)
    return {str(file.relative_to(run.folder)): markers for file, markers in matches if markers}


@pytest.fixture
def machine(tmp_path):
    machine = Machine(tmp_path, cache.root())
    yield machine
    machine.stop_runs()


def test_no_value_of_a_chart_is_published_and_its_replay_works(machine, tmp_path):
    chart = shutil.copytree(SOURCE / "chart", tmp_path / "chart")
    with (chart / "templates/all.yaml").open("a") as template:
        template.write(EXTRA_TEMPLATES)
    values = ["--values", SOURCE / "prod.yaml", "--helm-set", "dbPassword=CANARYflag01"]
    run = machine.hookrace(
        "check", chart, *values, "--only=cold-start,drain", "--verbose", env=GITHUB_ACTIONS_ENV
    ).expect_exit(1)
    found = {finding.id: finding for finding in run.result.findings}
    assert "[redacted]" in found["install-fails"].summary
    assert any("worker" in file.read_text() for file in run.out.glob("variants/*/objects.json"))
    assert leaks_of(run) == {}

    template = chart / "templates/all.yaml"
    template.write_text(template.read_text().rpartition("---")[0])  # so that Helm can install it
    command = shlex.split(found["install-fails"].replay)[1:]
    replay = machine.hookrace(
        *command, "--only=drain", "--fail-on=warning", "--verbose", env=GITHUB_ACTIONS_ENV
    ).expect_exit(1)
    assert "drain-blocked" in {finding.id for finding in replay.result.findings}
    assert leaks_of(replay) == {}


@pytest.mark.long
def test_no_value_near_a_fix_is_published_and_git_applies_the_diff(machine, tmp_path):
    (folder := tmp_path / "run-0").mkdir()
    text = (INSTALLS / "cases/password-in-diff/install.yaml").read_text()
    (folder / "install.yaml").write_text(text.replace("replicas: 1", "replicas: 2"))
    run = machine.hookrace("check", ".", "--only=rollout", env=GITHUB_ACTIONS_ENV).expect_exit(1)
    assert leaks_of(run) == {"install.yaml": ["CANARYenvInDiff"]}
    subprocess.run(["git", "apply", "hookrace-out/fixes.diff"], cwd=folder, check=True)
    assert "preStop" in (folder / "install.yaml").read_text()
