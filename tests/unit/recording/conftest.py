import pytest
from unit.fakes.clock import fake_clock
from unit.fakes.cluster import FakeCluster
from unit.recording.node_streams import NodeStreams

from hookrace.recording.recorder import Recorder

__all__ = ["fake_clock"]


@pytest.fixture
def cluster(tmp_path):
    return FakeCluster(tmp_path)


@pytest.fixture
def node(cluster):
    streams = NodeStreams(cluster)
    yield streams
    streams.end()


@pytest.fixture
def recorder():
    return Recorder("lab1", {"app": "workload", "guard": "webhook"}, records_whole_cluster=False)
