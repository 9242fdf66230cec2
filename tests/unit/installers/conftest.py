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
