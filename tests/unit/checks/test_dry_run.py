"""`hookrace check --dry-run`, through the real command."""

import json
import subprocess
import sys

import pytest
from installs.faults import BASE_INSTALL
from installs.real_server_faults import SELF_REGISTERING_KOPF

MISSING_SECRET = ("        image:", "        envFrom: [{secretRef: {name: absent}}]\n        image:")


@pytest.fixture
def dry_run(tmp_path, monkeypatch):
    """Return a function that gives the exit status, the output and result.json. No container engine can be found."""
    monkeypatch.chdir(tmp_path)

    def dry_run(install, *flags):
        paths, _ = install.write_for_check(tmp_path)
        command = [sys.executable, "-m", "hookrace", "check", *map(str, paths), "--dry-run", *flags]
        environment = {"PATH": "", "HOOKRACE_CACHE": str(tmp_path / "cache")}
        finished = subprocess.run(command, env=environment, capture_output=True, text=True)
        assert not (tmp_path / "cache").exists(), finished.stderr
        return finished.returncode, finished.stdout, json.loads((tmp_path / "hookrace-out/result.json").read_text())

    return dry_run


@pytest.mark.parametrize(("edits", "status", "ids"), [((), 0, []), ((MISSING_SECRET,), 1, ["missing-object"])])
def test_it_reports_what_can_be_read_and_never_passes(dry_run, tmp_path, edits, status, ids):
    exit_status, output, result = dry_run(BASE_INSTALL.edited(*edits), "--prove-fixes", "--keep-cluster")
    assert (exit_status, result["status"], [finding["id"] for finding in result["findings"]]) == (
        status,
        "not-run",
        ids,
    )
    reports = [output, *((tmp_path / "hookrace-out" / name).read_text() for name in ("summary.md", "report.html"))]
    assert [("gate.acme.example" in text, "planned" in text, "Passed" in text) for text in reports] == [
        (True, True, False)
    ] * 3


@pytest.mark.parametrize("flag", ["--pull", "--image=example.invalid/gate:1"])
def test_real_images_are_planned_but_neither_pulled_nor_looked_up(dry_run, flag):
    _, _, result = dry_run(BASE_INSTALL, flag)
    assert (result["check"]["real_servers"], result["check"]["stand_ins"]) == (["Deployment acme/gate"], [])


def test_an_install_whose_image_may_register_its_webhooks_is_planned(dry_run):
    exit_status, output, _ = dry_run(SELF_REGISTERING_KOPF, "--pull", "--only=cold-start")
    assert (exit_status, "planned  cold-start" in output) == (0, True)
