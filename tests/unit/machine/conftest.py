import json
import socket
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest


@pytest.fixture(autouse=True)
def own_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("HOOKRACE_CACHE", str(tmp_path / "cache"))
    monkeypatch.delenv("HOOKRACE_ENGINE", raising=False)
    return tmp_path / "cache"


class FakeProgram:
    """Notes its arguments, and answers as the first rule whose words are among them says."""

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
        self.path, self._rules = path, []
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
def fake(tmp_path, monkeypatch):
    """Makes a program on a PATH that has no other."""
    folder = tmp_path / "programs"
    folder.mkdir()
    monkeypatch.setenv("PATH", str(folder))
    return lambda name: FakeProgram(folder / name)


class _Handler(BaseHTTPRequestHandler):
    def answer(self):
        path = self.path.partition("?")[0]
        self.rfile.read(int(self.headers.get("Content-Length", 0)))
        self.server.requests.append((self.command, path))
        answers = self.server.answers.get(path, [(404, {"reason": "NotFound"})])
        code, body, *retry_after = answers.pop(0) if len(answers) > 1 else answers[0]
        if code is None:
            self.connection.shutdown(socket.SHUT_RDWR)
            return
        self.send_response(code)
        for seconds in retry_after:
            self.send_header("Retry-After", str(seconds))
        self.end_headers()
        self.wfile.write(json.dumps(body).encode() + b"\n")

    do_GET = do_POST = do_PATCH = do_DELETE = answer

    def log_message(self, *_):
        pass


@pytest.fixture
def server(tmp_path):
    """An API server. `answers` has a list of (code, body[, Retry-After]) for each path; the last one repeats.

    The code None drops the connection.
    """
    with ThreadingHTTPServer(("127.0.0.1", 0), _Handler) as made:
        made.answers, made.requests, made.kubeconfig = {}, [], tmp_path / "kubeconfig"
        settings = {
            "current-context": "it",
            "contexts": [{"name": "it", "context": {"cluster": "it"}}],
            "clusters": [{"name": "it", "cluster": {"server": f"http://127.0.0.1:{made.server_port}"}}],
        }
        made.kubeconfig.write_text(json.dumps(settings))
        threading.Thread(target=made.serve_forever, args=(0.01,)).start()
        yield made
        made.shutdown()
