import pytest
from unit.lab.conftest import bench, fake_clock, make_bench
from unit.scenarios.harness import RecordingLab

__all__ = ["bench", "fake_clock", "make_bench"]


@pytest.fixture
def recording(bench):
    return RecordingLab(bench.lab)
