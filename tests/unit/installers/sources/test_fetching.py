"""Fetching with the real Helm and git, from servers that the tests start on loopback."""

import io
import shutil
import subprocess
import tarfile
import threading
from functools import partial
from http.server import BaseHTTPRequestHandler, SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest
from unit.installers.declarations import GATE, SETTINGS_CHART, application, discovered, objects_in
from unit.samples import obj, text_of

from hookrace.core.errors import InputError
from hookrace.core.kube import name_of
from hookrace.installers.helm.complete_chart import complete_chart
from hookrace.installers.helm.rendering import HelmOptions
from hookrace.installers.sources import git_fetch
from hookrace.installers.sources.fetching import FetchFailed
from hookrace.installers.sources.helm_pull import RemoteChart
from hookrace.installers.sources.resolver import SourceResolver
from hookrace.installers.sources.unavailable import SourcesUnavailable
from hookrace.machine import helm_binary

GIT = ["git", "-c", "user.name=t", "-c", "user.email=t@example.invalid"]


class Files(SimpleHTTPRequestHandler):
    def log_message(self, *_):
        self.server.requests.append(self.path)


class GitServer(BaseHTTPRequestHandler):
    """Hands each request to `git http-backend`."""

    def serve(self):
        path, _, query = self.path.partition("?")
        variables = {"PATH_INFO": path, "QUERY_STRING": query, "REQUEST_METHOD": self.command}
        variables |= {"GIT_PROJECT_ROOT": str(self.server.root), "GIT_HTTP_EXPORT_ALL": "1", "PATH": "/usr/bin:/bin"}
        variables["CONTENT_TYPE"] = self.headers.get("Content-Type", "")
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        answer = subprocess.run([shutil.which("git"), "http-backend"], input=body, env=variables, capture_output=True)
        self.wfile.write(b"HTTP/1.0 200 OK\r\n" + answer.stdout)

    do_GET = do_POST = serve


@pytest.fixture
def serve(tmp_path, monkeypatch, empty_source_cache):
    """Return a function that starts a server for the folder `served`."""
    for variable in ("HELM_CACHE_HOME", "HELM_CONFIG_HOME", "HELM_DATA_HOME"):
        monkeypatch.setenv(variable, str(tmp_path / "helm-home"))
    servers = []

    def start(handler):
        server = ThreadingHTTPServer(("127.0.0.1", 0), handler)
        server.requests, server.root, server.url = [], tmp_path / "served", f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        servers.append(server)
        return server

    yield start
    for server in servers:
        server.shutdown()
        server.server_close()


@pytest.fixture
def repository(serve, write_files, tmp_path):
    """Serve versions 1.0.0 and 1.1.0 of the chart `settings`."""
    write_files(SETTINGS_CHART | {"chart/more.yaml": "a: more"})
    helm = helm_binary.find(None)
    for version in ("1.0.0", "1.1.0"):
        subprocess.run(
            [helm, "package", "chart", "-d", "served", "--version", version], check=True, capture_output=True
        )
    subprocess.run([helm, "repo", "index", "served"], check=True)
    return serve(partial(Files, directory=tmp_path / "served"))


def test_one_version_is_fetched_once_and_a_range_again_unless_offline(repository):
    def requests_for(version, **options):
        repository.requests.clear()
        archive = SourceResolver(**options).chart(RemoteChart(repository.url, "settings", version), None)
        return archive.name, bool(repository.requests)

    with pytest.raises(SourcesUnavailable, match="--offline"):
        requests_for("1.0.0", offline=True)
    assert [requests_for("1.0.0") for _ in range(2)] == [("settings-1.0.0.tgz", True), ("settings-1.0.0.tgz", False)]
    assert [requests_for("1.x"), requests_for("1.x")] == [("settings-1.1.0.tgz", True)] * 2
    assert requests_for("1.x", offline=True) == ("settings-1.1.0.tgz", False)


def test_a_helm_release_and_an_application_get_their_chart_and_its_values_files(repository, write_files):
    source = obj("source.toolkit.fluxcd.io/v1", "HelmRepository", "r", "acme", spec={"url": repository.url})
    chart = {"chart": "settings", "version": "1.0.0", "valuesFiles": ["more.yaml"]}
    chart["sourceRef"] = {"kind": "HelmRepository", "name": "r"}
    flux = obj("helm.toolkit.fluxcd.io/v2", "HelmRelease", "flux", "acme", spec={"chart": {"spec": chart}})
    argo = application("argo", "'', chart: settings, targetRevision: 1.0.0, helm: {valueFiles: [more.yaml]}")
    write_files(
        {"apps.yaml": argo.replace("https://git.example/acme/platform.git", repository.url) + text_of(source, flux)}
    )
    releases = discovered()
    values = {name: objects_in(releases[name])[0]["data"]["values"] for name in ("flux", "argo")}
    assert values == {"flux": '{"a":"more"}', "argo": '{"a":"more","b":"chart","c":"chart","d":"chart"}'}


@pytest.mark.parametrize("password", ["hunter2x", "hunter2x%40a", "hunter2x@a/b"])
def test_a_password_is_in_no_error_and_nowhere_in_the_cache(repository, password):
    url = repository.url.replace("://", f"://me:{password}@")
    with pytest.raises(SourcesUnavailable) as error:
        SourceResolver().chart(RemoteChart(url, "absent", "1.0.0"), None)
    assert "hunter2x" not in str(error.value)
    archive = SourceResolver().chart(
        RemoteChart(repository.url.replace("://", "://me:other@"), "settings", "1.0.0"), None
    )
    assert SourceResolver(offline=True).chart(RemoteChart(url, "settings", "1.0.0"), None) == archive


@pytest.mark.parametrize(
    ("key", "local", "expected"),
    [
        ("https://a.example/charts", "served", "served/settings-1.0.0.tgz"),
        ("https://A.example/", "served/settings-1.1.0.tgz", "served/settings-1.1.0.tgz"),
        ("https://a.example/charts/settings", "chart", "chart"),
        ("oci://a.example/charts", ".", "chart"),
    ],
)
def test_sources_maps_a_url_to_a_chart_a_folder_of_charts_or_a_checkout(repository, key, local, expected):
    chart = RemoteChart("https://a.example/charts/", "settings", "1.0.0")
    assert SourceResolver({key: local}).chart(chart, None) == Path(expected)


def test_another_git_repository_is_fetched_at_its_revision_without_links_that_leave_it(serve, write_files, tmp_path):
    write_files({"served/other/gate/a.yaml": GATE, "private.yaml": text_of(obj("v1", "ConfigMap", "private"))})
    Path("served/other/gate/link.yaml").symlink_to(tmp_path / "private.yaml")
    for step in ("init", "add .", "commit -m first", "tag v1", "rm gate/a.yaml", "commit -m second"):
        subprocess.run([*GIT, "-C", "served/other", *step.split()], check=True, capture_output=True)
    url = f"{serve(GitServer).url}/other"
    write_files(
        {
            "apps.yaml": application("gate", "gate, targetRevision: v1").replace(
                "https://git.example/acme/platform.git", url
            )
        }
    )
    assert set(map(name_of, objects_in(discovered()["gate"]))) == {"guard"}


@pytest.mark.parametrize(
    ("url", "revision"),
    [
        ("--upload-pack=touch ran", "main"),
        ("ext::sh -c touch% ran", "main"),
        ("file:///etc", "main"),
        ("http://127.0.0.1:9/a", "--upload-pack=touch ran"),
    ],
)
def test_a_url_or_revision_never_becomes_an_option_of_git(tmp_path, url, revision):
    with pytest.raises(FetchFailed, match=r"not the URL|only a branch"):
        git_fetch.fetch(url, revision, tmp_path)
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize(("name", "size"), [("a/../../../escaped", 1), ("a/large", 65 << 20)])
def test_an_archive_cannot_write_outside_its_folder_or_past_the_limit(tmp_path, name, size):
    with tarfile.open(tmp_path / "a.tgz", "w:gz", compresslevel=1) as archive:
        member = tarfile.TarInfo(name)
        member.size = size
        archive.addfile(member, io.BytesIO(bytes(size)))
    (tmp_path / "scratch").mkdir()
    with pytest.raises(InputError, match=r"not a valid archive|over the limit"):
        complete_chart(tmp_path / "a.tgz", HelmOptions(replaced_defaults=()), tmp_path / "scratch")
    assert [file.name for file in tmp_path.rglob("*") if file.is_file()] == ["a.tgz"]
