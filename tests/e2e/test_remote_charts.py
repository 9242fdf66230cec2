"""Charts that are given by a URL, from a real registry and a web server on loopback."""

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
    """Each version's server has as many replicas as its first number. Helm's settings are those of a new user."""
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
def oci(archives, tmp_path_factory):
    folder, (user, password) = tmp_path_factory.mktemp("registry"), registry.LOGIN.split(":")
    with registry.running(folder) as running:
        run_helm("registry", "login", running.host, "--plain-http", f"--username={user}", f"--password={password}")
        for each in archives.glob("*.tgz"):
            run_helm("push", each, f"oci://{running.host}/charts", "--plain-http")
        yield f"oci://{running.host}/charts/gate"


@pytest.fixture
def web(archives):
    asked = []

    class Handler(http.server.SimpleHTTPRequestHandler):
        def log_request(self, *_):
            asked.append(self.path)

    with http.server.HTTPServer(("127.0.0.1", 0), functools.partial(Handler, directory=archives)) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        url = f"http://127.0.0.1:{server.server_port}"
        run_helm("repo", "index", archives, f"--url={url}")
        yield url, asked
        server.shutdown()


def replicas(subject):
    return [each.install.servers[0].replicas for each in (subject, subject.earlier)]


def test_the_release_and_the_earlier_one_are_pulled_in_their_versions(oci):
    subject = Subject.read(oci, chart_version="2.0.0", from_=[f"{oci}:1.0.0"])
    assert replicas(subject) == [2, 1]
    assert subject.install.servers[0].file == f"{oci} (rendered)"
    assert "--chart-version" in replay_arguments(subject.install)[1]
    assert replicas(Subject.read(INSTALLS / "cases/budget-in-values", from_=[oci], chart_version="3.0.0")) == [1, 3]


def test_with_no_version_it_says_which_it_got(oci):
    assert f"{oci} was pulled as gate-3.0.0.tgz." in Subject.read(oci).install.notes


def test_without_the_users_login_it_says_how_to_get_one(oci, tmp_path, monkeypatch):
    monkeypatch.setenv("HELM_CONFIG_HOME", str(tmp_path))
    with pytest.raises(InputError, match="helm registry login"):
        Subject.read(oci, chart_version="2.0.0")


def test_only_what_is_named_is_fetched(web):
    url, asked = web
    assert replicas(Subject.read(f"{url}/gate-2.0.0.tgz", from_=[f"{url}/gate:1.0.0"])) == [2, 1]
    assert asked == ["/gate-2.0.0.tgz", "/index.yaml", "/gate-1.0.0.tgz"]


def test_a_repository_that_the_user_has_added_is_asked_under_its_name(web):
    url, asked = web
    run_helm("repo", "add", "ours", url, "--force-update")
    asked.clear()
    assert replicas(Subject.read(f"{url}/gate", chart_version="3.0.0")) == [3, 3]
    assert asked == ["/gate-3.0.0.tgz"]


@pytest.mark.parametrize(
    ("path", "options", "message"),
    [
        ("{url}/install.yaml", {}, "is no chart's archive"),
        ("{url}/gate-1.0.0.tgz?token=CANARY", {}, "has a login or a query"),
        ("http://me:CANARY@{host}/gate-1.0.0.tgz", {}, "has a login or a query"),
        ("{url}/gate-1.0.0.tgz", {"chart_version": "2.0.0"}, "goes with one chart's URL that has no version"),
        ("{url}/gate-1.0.0.tgz", {"from_": ["git:v1"]}, "cannot go with a chart's URL"),
    ],
)
def test_what_cannot_be_pulled_is_refused_with_no_request(web, path, options, message):
    url, asked = web
    with pytest.raises(InputError, match=message) as refusal:
        Subject.read(path.format(url=url, host=url.removeprefix("http://")), **options)
    assert (asked, "CANARY" in str(refusal.value)) == ([], False)


@pytest.mark.long
def test_it_is_upgraded_and_its_fix_is_a_value_in_the_users_file(oci, tmp_path):
    (tmp_path / "mine.yaml").write_text("replicas: 1\n")
    flags = f"--chart-version 2.0.0 --from {oci}:1.0.0 --values mine.yaml --only drain,upgrade --prove-fixes"
    run(f"hookrace check {oci} {flags} --fail-on warning", tmp_path, 1)
    finding = findings_in(tmp_path)["drain-blocked"]
    assert (finding.proved, "mine.yaml" in finding.changed_files) == (True, True), finding
