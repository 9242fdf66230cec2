"""Bad input ends in a message and exit status 2, before anything is fetched or started."""

import json
import os
import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest
from unit.cli.commands import invoke
from unit.fakes.session import replay_timelines

from hookrace.core.errors import InputError

TAGGER = shlex.quote(str(Path(__file__).parents[2] / "installs/manifests/tagger.yaml"))


@pytest.fixture
def hookrace(tmp_path):
    def run(*arguments, **env):
        env = os.environ | {"HOOKRACE_CACHE": str(tmp_path / "cache"), **env}
        ran = subprocess.run(
            [sys.executable, "-m", "hookrace", *arguments],
            cwd=tmp_path,
            env=env,
            capture_output=True,
            text=True,
            input="",
        )
        assert "Traceback" not in ran.stderr
        return ran

    return run


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("run nonsense", "Accepted: startup-matrix"),
        ("run startup-matrix --set colour=red", "Accepted: failure_policy"),
        ("run startup-matrix --set cert_lag=-1", "cert_lag cannot be '-1'"),
        ("run startup-matrix --set failure_policy=Maybe", "Accepted: Fail, Ignore"),
        ("run startup-matrix --set cert_lag", "NAME=VALUE"),
        ("run startup-matrix --shard 3/2", "--shard 3/2"),
        ("run startup-matrix --fail-on bad", "Accepted: delayed"),
        ("run startup-matrix --kubernetes-version 1.12", "Accepted: 1.29"),
        ("run startup-matrix --kind-bin /nowhere/kind", "--kind-bin"),
        ("run startup-matrix --out broken.py/out", "--out"),
        ("run broken.py", "broken.py:2"),
        ("run exits.py", "exits.py:1: SystemExit: set FOO first"),
        ("run ''", "there is no scenario ''"),
        (f"run cert-phase --install {TAGGER}", "cert-phase cannot take an install"),
        (f"sweep cert-phase --vary cert_lag=0..9 --install {TAGGER}", "own install are: startup-matrix"),
        ("run startup-matrix --install missing.yaml", "missing.yaml"),
        (f"run startup-matrix --install {TAGGER} --workload missing.yaml", "missing.yaml"),
        ("run startup-matrix --image mine:dev", "--image applies only to an install"),
        (f"check {TAGGER} --image=-h", "--image '-h' is neither"),
        ("sweep cert-phase --vary cert_lag=9..1", "LO below HI"),
        ("check broken.py --only everything", "Accepted: cold-start"),
        ("check missing.yaml", "missing.yaml"),
        (f"check {TAGGER} --values missing.yaml", "--values names missing.yaml, which is not a file"),
        (f"check {TAGGER} --helm-set a=b", "--helm-set applies only to a Helm chart"),
        (f"check {TAGGER} --from missing.yaml", "in the earlier version"),
        (f"check {TAGGER} --registered missing.yaml", "missing.yaml"),
        (f"run startup-matrix --install {TAGGER} --release mine", "--release applies only to a Helm chart"),
        ("run startup-matrix --pull", "--pull applies only to an install"),
        ("run startup-matrix --helm-set a=b", "--helm-set applies only to an install"),
        ("report nowhere --out out", "nowhere"),
    ],
)
def test_bad_input_is_refused_before_anything_is_fetched(tmp_path, monkeypatch, command, message):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("HOOKRACE_CACHE", str(tmp_path / "cache"))
    runs = replay_timelines(monkeypatch)
    Path("broken.py").write_text("import hookrace\n1 / 0\n")
    Path("exits.py").write_text("import sys; sys.exit('set FOO first')\n")
    with pytest.raises(InputError, match=re.escape(message)):
        invoke(*shlex.split(command))
    assert (runs, Path("cache").exists()) == ([], False)


def test_bad_input_exits_2_with_its_message(hookrace):
    ran = hookrace("check", "missing.yaml")
    assert (ran.returncode, ran.stderr.startswith("hookrace: "), "missing.yaml" in ran.stderr) == (2, True, True)


def test_with_no_engine_it_says_what_to_install(hookrace):
    for command in (["run", "cert-phase"], ["doctor"]):
        ran = hookrace(*command, HOOKRACE_ENGINE="docker", PATH="/nowhere")
        assert ran.returncode == 3
        assert "Install Docker or Podman" in ran.stdout + ran.stderr


def test_an_unusable_cache_is_explained(hookrace, tmp_path):
    (tmp_path / "file").touch()
    ran = hookrace("run", "cert-phase", HOOKRACE_CACHE=str(tmp_path / "file"))
    assert ran.returncode == 3
    assert "set HOOKRACE_CACHE" in ran.stderr


def test_a_closed_pipe_changes_neither_the_report_nor_the_status(tmp_path):
    result = json.loads((Path(__file__).parents[1] / "released/result-v1.json").read_text())
    (tmp_path / "result.json").write_text(json.dumps(result | {"incomplete": ["the run was interrupted"]}))
    reader, writer = os.pipe()
    os.close(reader)
    command = [sys.executable, "-m", "hookrace", "report", ".", "--out", "again"]
    assert subprocess.run(command, cwd=tmp_path, stdout=writer, stderr=writer).returncode == 3
    os.close(writer)
    assert (tmp_path / "again/report.html").exists()
