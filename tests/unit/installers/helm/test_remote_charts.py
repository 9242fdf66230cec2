"""Which `helm pull` a URL leads to. Helm is a script here, so nothing is fetched."""

import pytest

from hookrace.core.errors import InputError
from hookrace.installers.helm.remote_charts import pull_charts
from hookrace.installers.helm.rendering import HelmOptions
from hookrace.installers.release_spec import ReleaseSpec

# The archive that this Helm "pulls" holds its arguments.
FAKE_HELM = """#!/bin/sh
case "$*" in
  repo*) echo '[{"name": "added", "url": "https://added.example/charts/"}]'; exit ;;
  *--plain-http*) ;;
  *plain*) echo "server gave HTTP response to HTTPS client" >&2; exit 1 ;;
  *private*) echo "GET https://me:hunter2@a.example/x?token=hunter3 denied" >&2; exit 1 ;;
esac
for argument; do case "$argument" in --destination=*) echo "$@" > "${argument#*=}/chart.tgz" ;; esac; done
"""


@pytest.fixture
def fetch_only_from_loopback():
    """This Helm reaches no server, so any URL may be given to it."""


@pytest.fixture
def pull(tmp_path, monkeypatch):
    monkeypatch.setenv("HOOKRACE_CACHE", str(tmp_path / "cache"))
    helm = tmp_path / "helm"
    helm.write_text(FAKE_HELM)
    helm.chmod(0o755)

    def pull(url, version=None):
        release = ReleaseSpec((url,), chart_version=version, helm=HelmOptions(binary=str(helm)))
        pulled, _ = pull_charts(release)
        return " ".join(word for word in pulled.pulled_charts[url].read_text().split() if "--destination" not in word)

    return pull


@pytest.mark.parametrize(
    ("url", "version", "arguments"),
    [
        ("oci://a.example:5000/gate:1.2", None, "--version=1.2 -- oci://a.example:5000/gate"),
        ("oci://a.example/gate", "2", "--version=2 -- oci://a.example/gate"),
        ("https://a.example/gate-1.tgz", None, "-- https://a.example/gate-1.tgz"),
        ("https://a.example/charts/gate", "2", "--repo=https://a.example/charts --version=2 -- gate"),
        ("https://added.example/charts/gate:3", None, "--version=3 -- added/gate"),
        ("oci://127.0.0.1:5000/plain:1", None, "--version=1 --plain-http -- oci://127.0.0.1:5000/plain"),
    ],
)
def test_each_form_of_url_names_one_chart(pull, url, version, arguments):
    assert pull(url, version) == f"pull {arguments}"


@pytest.mark.parametrize(
    ("url", "version", "cause"),
    [
        ("oci://me:hunter2@a.example/gate", None, "contains credentials"),
        ("https://a.example/install.yaml", "1", "not a chart archive"),
        ("https://a.example/charts/gate", None, "not a chart archive"),
        ("oci://a.example/gate:1", "2", "0 such URLs were given"),
        ("oci://a.example/plain:1", None, "HTTP response"),
        ("https://a.example/charts/--debug", "1", "name or version is not valid"),
        ("oci://a.example/private:1", None, "denied"),
    ],
)
def test_a_chart_that_cannot_be_pulled_is_refused_without_showing_a_login(pull, url, version, cause):
    with pytest.raises(InputError, match=cause) as error:
        pull(url, version)
    assert "hunter" not in str(error.value)
