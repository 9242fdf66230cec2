"""Which objects a snapshot takes, from a fake kubectl that serves canned responses."""

import json
import os
from urllib.parse import quote

import pytest
import yaml

from hookrace.core.errors import InputError, MachineError
from hookrace.snapshot import take_snapshot

CONFIGURATIONS = "/apis/admissionregistration.k8s.io/v1/validatingwebhookconfigurations"
# It finds each response in a file that is named after the request's path.
KUBECTL = """#!/bin/bash
[[ $* == *get-contexts* ]] && { echo prod; exit; }
[[ $* == "--context=prod "*" get --raw /"* ]] || { echo "not a GET on prod" >&2; exit 1; }
path=${!#}; path=${path/\\?limit=200&continue=/}; file="${0%/*}/${path//\\//%2F}"
[[ -f $file.error ]] && { cat "$file.error" >&2; exit 1; }
[[ -f $file ]] || { echo "Error from server (NotFound)" >&2; exit 1; }
cat "$file"
"""


def named(name, **fields):
    return {"metadata": {"name": name}, **fields}


def deployment(name):
    template = {"metadata": {"labels": {"app": name}}, "spec": {"containers": [{"name": "main", "image": "a"}]}}
    return named(name, spec={"template": template})


def crd(plural, group):
    return named(f"{plural}.{group}", spec={"group": group, "names": {"plural": plural}, "versions": []})


@pytest.fixture
def respond(tmp_path, monkeypatch):
    """Set up a cluster with one webhook and its bystanders, and return a function that changes one response."""
    (tmp_path / "kubectl").write_text(KUBECTL)
    (tmp_path / "kubectl").chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}{os.pathsep}{os.environ['PATH']}")

    def respond(path, body=None, error=""):
        (tmp_path / (quote(path, safe="") + (".error" if error else ""))).write_text(error or json.dumps(body))

    webhook = {
        "name": "gate.example.com",
        "clientConfig": {"service": {"namespace": "acme", "name": "gate"}},
        "rules": [{"apiGroups": ["acme.io"], "resources": ["*"]}, {"apiGroups": ["*"], "resources": ["*"]}],
    }
    respond(CONFIGURATIONS, {"items": [named("empty")], "metadata": {"continue": "next"}})
    respond(f"{CONFIGURATIONS}next", {"items": [named("gate", webhooks=[webhook])]})
    crds = [crd("widgets", "acme.io"), crd("others", "other.io")]
    respond("/apis/apiextensions.k8s.io/v1/customresourcedefinitions", {"items": crds})
    both = ("gate", "bystander")
    lists = {
        "/api/v1/namespaces/acme/services": [named(app, spec={"selector": {"app": app}}) for app in both],
        "/apis/apps/v1/namespaces/acme/deployments": [deployment(app) for app in both],
        "/apis/policy/v1/namespaces/acme/poddisruptionbudgets": [
            named(app, spec={"selector": {"matchLabels": {"app": app}}}) for app in both
        ],
        "/apis/networking.k8s.io/v1/namespaces/acme/networkpolicies": [
            named(app, spec={"podSelector": {"matchLabels": {"app": app}}}) for app in both
        ],
    }
    for path, items in lists.items():
        respond(path, {"items": items})
    for namespace in ("acme", "default"):
        respond(f"/api/v1/namespaces/{namespace}", named(namespace, apiVersion="v1", kind="Namespace"))
    return respond


def names_in(snapshot):
    return [f"{obj['kind']}/{obj['metadata']['name']}" for obj in yaml.safe_load_all(snapshot)]


def test_it_takes_the_webhook_and_what_serves_it_but_no_bystander(respond):
    assert names_in(take_snapshot("prod", None)) == [
        "Namespace/acme",
        "Namespace/default",
        "CustomResourceDefinition/widgets.acme.io",
        "Service/gate",
        "Deployment/gate",
        "PodDisruptionBudget/gate",
        "NetworkPolicy/gate",
        "ValidatingWebhookConfiguration/gate",
    ]


def test_a_namespace_whose_servers_are_forbidden_is_left_out_and_named(respond):
    respond("/apis/apps/v1/namespaces/acme/deployments", error="Error from server (Forbidden)")
    snapshot = take_snapshot("prod", None)
    assert {"Namespace/acme", "Service/gate"}.isdisjoint(names_in(snapshot))
    assert "# Could not read the deployments of acme" in snapshot


@pytest.mark.parametrize(
    ("kubectl_error", "raised", "message"),
    [
        ("Error from server (Forbidden)", InputError, "may not read the validatingwebhookconfigurations"),
        ("Error from server (NotFound)", InputError, "the cluster has none"),
        ("Unable to connect to the server", MachineError, "Unable to connect"),
    ],
)
def test_without_a_webhook_there_is_no_snapshot(respond, kubectl_error, raised, message):
    respond(CONFIGURATIONS, error=kubectl_error)
    with pytest.raises(raised, match=message):
        take_snapshot("prod", None)
