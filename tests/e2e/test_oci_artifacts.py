"""A Kustomization whose source is an artifact in a real OCI registry on loopback, pushed by the real flux."""

import subprocess

import pytest
from e2e import registry
from installs.inputs import INSTALLS

from hookrace import Subject
from hookrace.core.errors import InputError
from hookrace.machine import conda

DECLARATIONS = """\
apiVersion: source.toolkit.fluxcd.io/v1
kind: OCIRepository
metadata: {{name: gate, namespace: flux-system}}
spec: {{url: "{url}", ref: {{tag: v1}}}}
---
apiVersion: kustomize.toolkit.fluxcd.io/v1
kind: Kustomization
metadata: {{name: gate, namespace: flux-system}}
spec: {{sourceRef: {{kind: OCIRepository, name: gate}}, path: ./, prune: true}}
"""


@pytest.fixture
def declarations(tmp_path_factory, monkeypatch, empty_source_cache):
    flux, folder = conda.pinned_or_on_path("flux"), tmp_path_factory.mktemp("cluster")
    with registry.serve(tmp_path_factory.mktemp("registry")) as server:
        monkeypatch.setenv("DOCKER_CONFIG", str(server.logins.parent))
        url = f"oci://{server.host}/manifests/gate"
        flags = [f"--path={INSTALLS}/cases/careful/good.yaml", "--source=test", "--revision=1", "--insecure-registry"]
        subprocess.run([flux, "push", "artifact", f"{url}:v1", *flags], check=True, capture_output=True)
        (folder / "flux.yaml").write_text(DECLARATIONS.format(url=url))
        yield folder


def test_the_artifact_is_pulled_with_the_users_login_and_then_read_offline(declarations):
    for offline in (False, True):
        webhooks = Subject.read(declarations, offline=offline).install.webhooks
        assert [webhook.name for webhook in webhooks] == ["pods.tagger.example.test"]


def test_without_a_login_the_error_has_the_lines_to_paste(declarations, monkeypatch, tmp_path):
    monkeypatch.setenv("DOCKER_CONFIG", str(tmp_path))
    with pytest.raises(InputError, match=r'skip-release = \["gate"\]'):
        Subject.read(declarations)
