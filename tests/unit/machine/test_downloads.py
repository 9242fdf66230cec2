"""Downloading and unpacking pinned packages, from a mirror on loopback."""

import hashlib
import http.server
import io
import tarfile
import threading

import pytest

from hookrace.core.errors import MachineError
from hookrace.machine import conda, debian
from hookrace.machine.download import download


@pytest.mark.parametrize("name", ["Debian.info", "debian.info"])
def test_the_mirror_is_found_in_either_of_python_apts_files(tmp_path, monkeypatch, name):
    templates = tmp_path / "usr/share/python-apt/templates"
    templates.mkdir(parents=True)
    (templates / name).write_text("Suite: sid\nBaseURI: http://mirror.test/debian/\n")
    monkeypatch.delenv("HOOKRACE_DEBIAN_MIRROR", raising=False)
    monkeypatch.setattr(debian, "Path", lambda path: tmp_path / path.lstrip("/"))
    assert debian.mirror() == "http://mirror.test/debian"


class Mirror(http.server.BaseHTTPRequestHandler):
    """Serves the server's `files`, after answering with each of its `errors`."""

    def do_GET(self):
        self.server.hits += 1
        if self.server.errors or self.path not in self.server.files:
            self.send_error(self.server.errors.pop(0) if self.server.errors else 404)
            return
        self.send_response(200)
        self.end_headers()
        self.wfile.write(self.server.files[self.path])

    def log_message(self, *arguments):
        pass


@pytest.fixture
def mirror(monkeypatch):
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Mirror) as server:
        server.files, server.errors, server.hits = {"/package": b"content"}, [], 0
        server.url = f"http://127.0.0.1:{server.server_port}"
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        monkeypatch.setenv("HOOKRACE_CONDA_MIRROR", server.url)
        monkeypatch.setenv("HOOKRACE_DEBIAN_MIRROR", server.url)
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


def sha256(content):
    return hashlib.sha256(content).hexdigest()


def tar_of(files, compression):
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode=f"w:{compression}") as tar:
        for name, content in files.items():
            member = tarfile.TarInfo(name)
            member.size = len(content)
            tar.addfile(member, io.BytesIO(content))
    return buffer.getvalue()


def test_a_download_must_match_its_pin(mirror, tmp_path):
    url = f"{mirror.url}/package"
    assert download(url, sha256(b"content"), tmp_path / "got", "").read_bytes() == b"content"
    with pytest.raises(MachineError, match=sha256(b"content")):
        download(url, "0" * 64, tmp_path / "got", "")


@pytest.mark.parametrize(("errors", "hits"), [([404], 1), ([503] * 9, 3)])
def test_only_a_servers_own_error_is_retried(mirror, tmp_path, fake_clock, errors, hits):
    mirror.errors = list(errors)
    with pytest.raises(MachineError, match=f"{errors[0]}.*the advice"):
        download(f"{mirror.url}/package", sha256(b"content"), tmp_path / "got", "the advice")
    assert mirror.hits == hits


def test_of_a_conda_package_only_the_wanted_files_are_cached_and_it_is_fetched_once(mirror, monkeypatch):
    package = tar_of({"bin/tool": b"program", "share/manual": b"text"}, "bz2")
    mirror.files["/linux-64/tool-1-0.tar.bz2"] = package
    pin = {"package": "tool", "version": "1", "build": "0", "subdir": "linux-64", "format": "tar.bz2"}
    monkeypatch.setattr(conda, "pinned", lambda source, name: [pin | {"sha256": sha256(package)}])
    (folder,) = {conda.cached("tool", ["bin/*"]) for _ in range(2)}
    assert ((folder / "bin/tool").read_bytes(), (folder / "share").exists(), mirror.hits) == (b"program", False, 1)


def test_a_debian_package_is_merged_into_usr_and_loses_its_documentation(mirror, monkeypatch, tmp_path):
    data = tar_of({"./bin/tool": b"program", "./usr/share/doc/tool": b"text"}, "gz")
    package = f"!<arch>\n{'data.tar.gz':16}{'0':12}{'0':6}{'0':6}{'644':8}{len(data):<10}`\n".encode() + data
    mirror.files["/pool/tool.deb"] = package
    monkeypatch.setattr(debian, "pinned", lambda source, name: [{"file": "pool/tool.deb", "sha256": sha256(package)}])
    files = {member.name: content for member, content in debian.files("tool", tmp_path)}
    assert files == {"usr/bin/tool": b"program"}
