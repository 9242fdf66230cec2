from pathlib import Path

import pytest
from unit.driver.rig import fake_clock, rig
from unit.installers.bench import Bench

from hookrace.machine import shell

__all__ = ["fake_clock", "rig"]


@pytest.fixture
def bench(rig, monkeypatch):
    """Return an in-memory cluster on which kubectl and Helm are fakes."""
    bench = Bench(rig)
    monkeypatch.setattr(shell, "running", bench.start_process)
    monkeypatch.setattr(rig.connection, "kubectl", lambda: Path("kubectl"))
    return bench


@pytest.fixture
def write_files(tmp_path, monkeypatch):
    """Return a function that writes texts by their paths, into a new working directory."""
    monkeypatch.chdir(tmp_path)

    def write(files):
        for name, text in files.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(text)

    return write
