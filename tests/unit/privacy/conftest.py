"""Each test runs in a folder of its own."""

import pytest

from hookrace.machine import cache


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(cache, "saved_inputs_folder", lambda: tmp_path / "replays")
