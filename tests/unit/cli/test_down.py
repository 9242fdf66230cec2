"""What `down` removes, among made-up clusters."""

from dataclasses import dataclass, field

import pytest
from unit.cli.commands import invoke

from hookrace.cli import machine_commands


@dataclass
class FakeMachine:
    """Takes the place of every module through which `down` would touch the real machine."""

    clusters: list = field(default_factory=list)
    cache: list = field(default_factory=lambda: ["old-kind"])

    def prune_entries(self):
        removed, self.cache = self.cache, []
        return removed

    def prune_images(self):
        return []

    def remove_runtime_folders(self):
        pass


@dataclass
class FakeRecord:
    machine: FakeMachine = field(compare=False)
    name: str
    is_used: bool

    def is_in_use(self):
        return self.is_used

    def remove(self):
        self.machine.clusters.remove(self)


@pytest.fixture
def machine(monkeypatch, tmp_path):
    fake = FakeMachine()
    monkeypatch.setenv("HOOKRACE_CACHE", str(tmp_path))
    monkeypatch.setattr(
        machine_commands.records, machine_commands.records.all_records.__name__, lambda: list(fake.clusters)
    )
    monkeypatch.setattr(machine_commands, "pruning", fake)
    monkeypatch.setattr(machine_commands, "private_podman", fake)
    return fake


def test_a_cluster_in_use_is_left_and_so_is_the_cache(machine):
    machine.clusters += [FakeRecord(machine, "idle", is_used=False), FakeRecord(machine, "busy", is_used=True)]
    invoke("down", "--prune")
    assert ([record.name for record in machine.clusters], machine.cache) == (["busy"], ["old-kind"])


def test_the_cache_is_pruned_only_on_request(machine):
    invoke("down")
    assert machine.cache == ["old-kind"]
    assert "Pruned old-kind" in invoke("down", "--prune").output
