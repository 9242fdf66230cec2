"""Bad input ends in a message and exit status 2, before anything is fetched or started."""

import os
import subprocess
import sys

import pytest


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
        ("sweep cert-phase --vary cert_lag=9..1", "LO below HI"),
        ("check broken.py --only everything", "Accepted: cold-start"),
        ("check missing.yaml", "missing.yaml"),
        ("report nowhere --out out", "nowhere"),
    ],
)
def test_bad_input(hookrace, tmp_path, command, message):
    (tmp_path / "broken.py").write_text("import hookrace\n1 / 0\n")
    ran = hookrace(*command.split())
    assert ran.returncode == 2
    assert message in ran.stderr
    assert not (tmp_path / "cache").exists()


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
