"""Entries of the cache, and temporary folders."""

import errno
import tempfile
from concurrent.futures import ThreadPoolExecutor

import pytest

from hookrace.core.errors import MachineError
from hookrace.machine import (
    cache,
    scratch,
)


class Builder:
    def __init__(self, then=None):
        self.calls = 0
        self._then = then

    def __call__(self, folder):
        self.calls += 1
        (folder / "tool").write_text("whole")
        (folder / "tool").chmod(0o755)
        if self._then:
            raise self._then


def test_an_entry_that_many_threads_ask_for_is_built_once():
    build = Builder()
    with ThreadPoolExecutor(8) as pool:
        folders = set(pool.map(lambda _: cache.entry("tool", "Building", build), range(8)))
    assert (build.calls, len(folders)) == (1, 1)


@pytest.mark.parametrize(
    "damage", [lambda path: path.write_text("wh0le"), lambda path: path.unlink(), lambda path: path.chmod(0o644)]
)
def test_damage_is_repaired(damage):
    damage(cache.entry("tool", "Building", Builder()) / "tool")
    build = Builder()
    assert (cache.entry("tool", "Building", build) / "tool").read_text() == "whole"
    assert build.calls == 1


@pytest.mark.parametrize(
    ("failure", "seen"), [(KeyboardInterrupt(), KeyboardInterrupt), (OSError(errno.ENOSPC, "full"), MachineError)]
)
def test_a_failed_build_leaves_nothing(failure, seen):
    with pytest.raises(seen):
        cache.entry("tool", "Building", Builder(then=failure))
    assert list(cache.root().rglob("tool/*")) == []


def test_only_the_temporary_folders_of_dead_runs_are_removed(tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    abandoned = tmp_path / "hookrace-scratch-dead"
    abandoned.mkdir()
    (abandoned / "in-use").touch()
    with scratch.folder() as in_use:
        scratch.remove_leftovers()
        assert (in_use.exists(), abandoned.exists()) == (True, False)
    assert not in_use.exists()
