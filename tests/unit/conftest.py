import pytest

from hookrace.installers.sources import resolver
from hookrace.installers.sources.urls import is_on_loopback
from hookrace.machine import engine_resources


@pytest.fixture(autouse=True)
def fetch_only_from_loopback(monkeypatch):
    """Treat every source as if --offline were set, unless a server of the test itself has it."""
    cached_or_fetched = resolver.cached_or_fetched

    def guarded(title, fetch, *, can_change, offline):
        return cached_or_fetched(
            title, fetch, can_change=can_change, offline=offline or not is_on_loopback(title.partition(" ")[0])
        )

    monkeypatch.setattr(resolver, "cached_or_fetched", guarded)


@pytest.fixture
def write_files(tmp_path, monkeypatch):
    """Return a function that writes texts by their paths, into a new working directory."""
    monkeypatch.chdir(tmp_path)

    def write(files):
        for name, text in files.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(text)

    return write


@pytest.fixture(autouse=True)
def engine_of_unknown_size(monkeypatch):
    """Keep the size of a developer's own Docker out of the tests. Return the function that this replaces."""
    find = engine_resources.find.__wrapped__
    monkeypatch.setattr(engine_resources, "find", lambda: None)
    return find
