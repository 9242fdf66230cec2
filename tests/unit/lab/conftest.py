import pytest
from unit.driver.rig import fake_clock, rig
from unit.lab.bench import Bench

__all__ = ["fake_clock", "rig"]


@pytest.fixture
def make_bench(tmp_path, fake_clock, monkeypatch):
    """Return a function that makes a Bench, which is closed after the test."""
    benches = []

    def make(**options):
        benches.append(Bench(tmp_path, fake_clock, monkeypatch, **options))
        return benches[-1]

    yield make
    for made in benches:
        made.lifecycle.close()


@pytest.fixture
def bench(make_bench):
    return make_bench()
