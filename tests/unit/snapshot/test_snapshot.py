"""What a snapshot keeps of an object, and how it refuses a context."""

import json

import pytest
from unit.samples import configuration, workload

from hookrace.core.errors import InputError
from hookrace.install.lifecycle_settings import pre_stop_seconds, shutdown_delay
from hookrace.snapshot import take_snapshot
from hookrace.snapshot.sanitizing import sanitize

MARKER = "Hunter2"


def test_no_value_is_kept_but_what_tells_how_a_server_stops():
    container = {
        "command": ["/bin/sh", "-c", f"run --token {MARKER}"],
        "args": [f"--password={MARKER}", "--key", MARKER, "--shutdown-delay=15s", "--cert-dir=/etc/certs"],
        "env": [
            {"name": "A", "value": MARKER},
            {"name": "B", "valueFrom": {"secretKeyRef": {"name": "s", "key": "k"}}},
        ],
        "readinessProbe": {
            "httpGet": {"port": 1, "path": f"/?t={MARKER}", "httpHeaders": [{"name": "a", "value": MARKER}]}
        },
        "lifecycle": {"preStop": {"exec": {"command": ["sh", "-c", f"tell {MARKER}; sleep 7"]}}},
    }
    live = workload(container=container, pod={"volumes": [{"name": "v", "csi": {"volumeAttributes": {"a": MARKER}}}]})
    live["metadata"]["annotations"] = live["spec"]["template"]["metadata"]["annotations"] = {"a": MARKER}
    called = configuration()
    called["webhooks"][0]["clientConfig"] = {"url": f"https://hooks.example/{MARKER}"}
    assert MARKER not in json.dumps([sanitize(live), sanitize(called)])
    kept = live["spec"]["template"]["spec"]["containers"][0]
    assert (pre_stop_seconds(kept), shutdown_delay(kept), kept["args"][-1]) == (7, 15, "--cert-dir=/etc/certs")


@pytest.mark.parametrize(
    "words",
    [
        ["-psecret1"],
        ["--pin=48151"],
        ["--pin", "48151"],
        ["48151"],
        ["--hook=/services/xk29fjq"],
        ["/run/xk29fjq/start"],
        ["--tls-key=/xk29fjq"],
        ["--proxy-address=me:secret1@far"],
        ["--secret1"],
    ],
)
def test_only_the_flags_that_a_check_acts_on_are_kept(words):
    acted_on = ["--port", "9443", "--tls-cert-file=/serving/server.pem", "--health-probe-bind-address=:8081"]
    container = {
        "args": [*words, *acted_on],
        "ports": [{"containerPort": 9443}],
        "volumeMounts": [{"name": "tls", "mountPath": "/serving"}],
        "readinessProbe": {"httpGet": {"port": 9443, "path": "/readyz"}},
        "livenessProbe": {"httpGet": {"port": 9443, "path": "/healthz/xk29fjq"}},
    }
    (kept,) = sanitize(workload(container=container))["spec"]["template"]["spec"]["containers"]
    assert kept["args"] == ["--port=9443", *acted_on[2:]]
    assert [kept[probe]["httpGet"]["path"] for probe in ("readinessProbe", "livenessProbe")] == ["/readyz", "/left-out"]


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("contexts: [{name: staging, context: {}}]\ncurrent-context: staging", "no context 'prod'. Accepted: staging"),
        (f"users: [{MARKER}", "cannot be read"),
        (None, "is not a file"),
    ],
)
def test_no_other_context_is_tried(tmp_path, text, said):
    if text:
        (tmp_path / "config").write_text(f"apiVersion: v1\nkind: Config\n{text}")
    with pytest.raises(InputError, match=said) as error:
        take_snapshot("prod", str(tmp_path / "config"))
    assert MARKER not in str(error.value)
