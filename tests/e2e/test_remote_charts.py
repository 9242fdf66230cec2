"""Charts that are given by URL, from a real OCI registry and from a web server, both on loopback."""

import functools
import http.server
import shutil
import subprocess
import threading

import pytest
from e2e import registry
from e2e.shell import findings_in, run
from installs.inputs import INSTALLS

from hookrace import Subject
from hookrace.core.errors import InputError
from hookrace.install.replay_arguments import replay_arguments
from hookrace.machine import helm_binary

VERSIONS = ("1.0.0", "2.0.0", "3.0.0")


def run_helm(*arguments):
    subprocess.run([helm_binary.find(None), *map(str, arguments)], check=True, capture_output=True)


@pytest.fixture(scope="module")
def archives(tmp_path_factory):
    """Package one chart in each version. Version N has N replicas. Helm runs with a new user's settings."""
    folder = tmp_path_factory.mktemp("archives")
    chart = shutil.copytree(INSTALLS / "cases/budget-in-values", tmp_path_factory.mktemp("source") / "gate")
    values = (chart / "values.yaml").read_text()
    with pytest.MonkeyPatch.context() as patch:
        for name in ("HELM_CONFIG_HOME", "HELM_CACHE_HOME", "HELM_DATA_HOME", "DOCKER_CONFIG"):
            patch.setenv(name, str(tmp_path_factory.mktemp(name)))
        for version in VERSIONS:
            (chart / "values.yaml").write_text(values.replace("replicas: 1", f"replicas: {version[0]}"))
            run_helm("package", chart, f"--version={version}", f"--destination={folder}")
        yield folder


@pytest.fixture(scope="module")
def oci_chart(archives, tmp_path_factory):
    folder, (user, password) = tmp_path_factory.mktemp("registry"), registry.LOGIN.split(":")
    with registry.serve(folder) as server:
        run_helm("registry", "login", server.host, "--plain-http", f"--username={user}", f"--password={password}")
        for archive in archives.glob("*.tgz"):
            run_helm("push", archive, f"oci://{server.host}/charts", "--plain-http")
        yield f"oci://{server.host}/charts/gate"


@pytest.fixture
def web_server(archives, empty_source_cache):
    requested_paths = []

    class Handler(http.server.SimpleHTTPRequestHandler):
        def log_request(self, *_):
            requested_paths.append(self.path)

    with http.server.HTTPServer(("127.0.0.1", 0), functools.partial(Handler, directory=archives)) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        url = f"http://127.0.0.1:{server.server_port}"
        run_helm("repo", "index", archives, f"--url={url}")
        yield url, requested_paths
        server.shutdown()


def replicas(subject):
    return [side.install.servers[0].replicas for side in (subject, subject.earlier)]


def test_the_release_and_the_earlier_release_are_pulled_in_their_versions(oci_chart):
    subject = Subject.read(oci_chart, chart_version="2.0.0", from_=[f"{oci_chart}:1.0.0"])
    assert replicas(subject) == [2, 1]
    assert subject.install.servers[0].file.startswith(f"{oci_chart}/templates/")
    assert "--chart-version" in replay_arguments(subject.install)[1]
    assert replicas(Subject.read(INSTALLS / "cases/budget-in-values", from_=[oci_chart], chart_version="3.0.0")) == [
        1,
        3,
    ]


def test_without_a_version_a_note_names_the_pulled_version(oci_chart):
    assert f"{oci_chart} was pulled as gate-3.0.0.tgz." in Subject.read(oci_chart).install.notes


def test_without_a_login_the_error_names_helm_registry_login(oci_chart, tmp_path, monkeypatch, empty_source_cache):
    monkeypatch.setenv("HELM_CONFIG_HOME", str(tmp_path))
    with pytest.raises(InputError, match="helm registry login"):
        Subject.read(oci_chart, chart_version="2.0.0")


def test_only_the_named_charts_are_fetched(web_server):
    url, requested_paths = web_server
    assert replicas(Subject.read(f"{url}/gate-2.0.0.tgz", from_=[f"{url}/gate:1.0.0"])) == [2, 1]
    assert requested_paths == ["/gate-2.0.0.tgz", "/index.yaml", "/gate-1.0.0.tgz"]


def test_a_repository_that_the_user_has_added_is_used_by_its_name(web_server):
    url, requested_paths = web_server
    run_helm("repo", "add", "ours", url, "--force-update")
    requested_paths.clear()
    assert replicas(Subject.read(f"{url}/gate", chart_version="3.0.0")) == [3, 3]
    assert requested_paths == ["/gate-3.0.0.tgz"]


@pytest.mark.parametrize(
    ("path", "options", "message"),
    [
        ("{url}/install.yaml", {}, "is not a chart archive"),
        ("{url}/gate-1.0.0.tgz?token=CANARY", {}, "contains credentials or a query"),
        ("http://me:CANARY@{host}/gate-1.0.0.tgz", {}, "contains credentials or a query"),
        ("{url}/gate-1.0.0.tgz", {"chart_version": "2.0.0"}, "needs exactly one chart URL without a version"),
        ("{url}/gate-1.0.0.tgz", {"from_": ["git:v1"]}, "cannot be used with a chart URL"),
    ],
)
def test_an_invalid_chart_url_is_refused_before_any_request(web_server, path, options, message):
    url, requested_paths = web_server
    with pytest.raises(InputError, match=message) as refusal:
        Subject.read(path.format(url=url, host=url.removeprefix("http://")), **options)
    assert (requested_paths, "CANARY" in str(refusal.value)) == ([], False)


@pytest.mark.long
def test_a_remote_chart_is_upgraded_and_fixed_in_the_users_values_file(oci_chart, tmp_path):
    (tmp_path / "mine.yaml").write_text("replicas: 1\n")
    flags = f"--chart-version 2.0.0 --from {oci_chart}:1.0.0 --values mine.yaml --only drain,upgrade --prove-fixes"
    run(f"hookrace check {oci_chart} {flags} --fail-on warning", tmp_path, 1)
    finding = findings_in(tmp_path)["drain-blocked"]
    assert (finding.proved, "mine.yaml" in finding.changed_files) == (True, True), finding
