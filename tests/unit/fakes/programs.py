"""Programs that stand in for Docker, Podman and kind on PATH, and a cache of the test's own."""

import json
import sys

import pytest


@pytest.fixture(autouse=True)
def own_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("HOOKRACE_CACHE", str(tmp_path / "cache"))
    monkeypatch.delenv("HOOKRACE_ENGINE", raising=False)
    return tmp_path / "cache"


class FakeProgram:
    """An executable that logs its arguments in `calls`, and answers as the newest matching `on` says."""

    SOURCE = """#!{python} -SI
import json, sys
words = sys.argv[1:]
with open(__file__ + ".calls", "a") as calls:
    print(json.dumps(words), file=calls)
for wanted, output, status in json.load(open(__file__ + ".rules")):
    if wanted in " ".join(words):
        print(output, file=sys.stderr if status else sys.stdout)
        sys.exit(status)
"""

    def __init__(self, path):
        self.path = path
        self._rules = []
        path.write_text(self.SOURCE.format(python=sys.executable))
        path.chmod(0o755)
        path.with_suffix(".calls").touch()
        path.with_suffix(".rules").write_text("[]")

    def on(self, words, output="", status=0):
        self._rules.insert(0, [words, output, status])
        self.path.with_suffix(".rules").write_text(json.dumps(self._rules))
        return self

    @property
    def calls(self):
        return [json.loads(line) for line in self.path.with_suffix(".calls").read_text().splitlines()]


@pytest.fixture
def fake_program(tmp_path, monkeypatch):
    """Empty PATH, and return a function that puts a FakeProgram of a given name on it."""
    folder = tmp_path / "programs"
    folder.mkdir()
    monkeypatch.setenv("PATH", str(folder))
    return lambda name: FakeProgram(folder / name)
