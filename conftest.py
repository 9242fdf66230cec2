"""Settings and fixtures for all the tests."""

import warnings

import pytest
from hypothesis import settings

from hookrace.machine import binaries, cache, engine, helm_binary, pins

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="module")
def kustomize():
    """Put the pinned kubectl on PATH, since it includes kustomize."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PATH", str(binaries.find("kubectl", pins.DEFAULT_KUBERNETES).parent), prepend=":")
        yield


@pytest.fixture
def empty_source_cache(tmp_path, monkeypatch):
    """Give the test a cache with the pinned tools, but without the charts that other tests have fetched."""
    helm_binary.find(None)
    (tmp_path / "cache").mkdir()
    (tmp_path / "cache" / cache.TOOLS).symlink_to(cache.root() / cache.TOOLS)
    monkeypatch.setenv("HOOKRACE_CACHE", str(tmp_path / "cache"))


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(config, items):
    # Variants all run together. Tests that boot clusters of their own wait until those are done.
    items.sort(key=lambda item: item.get_closest_marker("hookrace") is None)
    e2e = [item for item in items if item.path.parent.name == "e2e"]
    if e2e and not pins.supports_this_machine() and engine.choose()[0] is None:
        reason = "END-TO-END TESTS WERE NOT RUN: nothing is pinned for this processor, and no container engine works"
        warnings.warn(reason, stacklevel=1)
        for item in e2e:
            item.add_marker(pytest.mark.skip(reason=reason))
