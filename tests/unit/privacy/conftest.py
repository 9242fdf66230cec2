"""Each test runs in a folder of its own."""

import pytest

from hookrace.machine import cache


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(cache, "replays", lambda: tmp_path / "replays")
