import errno
import hashlib
import http.server
import threading
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import pytest

from hookrace.core.errors import MachineError
from hookrace.machine import cache, shell
from hookrace.machine.download import download


@pytest.fixture(autouse=True)
def empty_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("HOOKRACE_CACHE", str(tmp_path / "cache"))


class Builder:
    def __init__(self, then=None):
        self.calls, self._then = 0, then

    def __call__(self, folder):
        self.calls += 1
        (folder / "tool").write_text("whole")
        (folder / "tool").chmod(0o755)
        if self._then:
            raise self._then


def test_many_askers_build_once():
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


def test_a_download_must_match_its_pin(tmp_path):
    (tmp_path / "package").write_bytes(b"content")
    handler = partial(http.server.SimpleHTTPRequestHandler, directory=tmp_path)
    with http.server.HTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        url = f"http://127.0.0.1:{server.server_port}/package"
        assert download(url, hashlib.sha256(b"content").hexdigest(), tmp_path / "got", "").read_bytes() == b"content"
        with pytest.raises(MachineError, match="is pinned, so it was not used"):
            download(url, "0" * 64, tmp_path / "got", "")
        with pytest.raises(MachineError, match=r"404.*Try this"):
            download(f"{url}-gone", "0" * 64, tmp_path / "got", "Try this")
        server.shutdown()


def test_a_slow_reader_gets_all_of_a_large_input():
    assert shell.run(["sh", "-c", "sleep 0.3; wc -c"], stdin=b"x" * 200_000).strip() == "200000"


def test_a_failed_command_is_shown_ready_to_paste():
    with pytest.raises(MachineError, match=r"exited with 4:\n  sh -c 'echo why; exit 4'\nwhy"):
        shell.run(["sh", "-c", "echo why; exit 4"])
    with pytest.raises(MachineError, match="did not finish"):
        shell.run(["sleep", "60"], timeout=0.1)
