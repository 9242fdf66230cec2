"""Detects a real server that issued its own certificate for the wrong DNS name. Waiting cannot fix such a server."""

from hookrace.core import phases
from hookrace.core.kube import ObjectRef, dig, reference
from hookrace.install.model import Install
from hookrace.install.plan import Server, files_in, is_valid_for_host
from hookrace.manifests import pem
from hookrace.recording.recorder import Recorder


def webhooks_with_a_wrong_name(recorder: Recorder, install: Install) -> set[str]:
    """Return the keys of the webhooks whose server's self-issued certificates match none of its Services.

    A certificate from the manifests or from an earlier install is ignored, because the server may still replace it.
    """
    if recorder.has_phase(phases.UPGRADE, phases.UNINSTALL):
        return set()
    keys: set[str] = set()
    for server in install.servers:
        issues_its_own = all(
            credentials.source == "own" and credentials.secret_name for credentials in server.certificate_supplies
        )
        if not server.runs_real_image or not server.certificate_supplies or not issues_its_own:
            continue
        if all(
            _has_a_wrong_name(recorder, install, server, credentials.secret_name)
            for credentials in server.certificate_supplies
        ):
            keys.update(server.webhook_keys)
    return keys


def _has_a_wrong_name(recorder: Recorder, install: Install, server: Server, secret_name: str) -> bool:
    secret = reference("v1", "Secret", secret_name, server.namespace)
    input_objects = [document.obj for document in install.documents if document.ref == ObjectRef.of(secret)]
    if any(pem.certificates(files_in(obj).get("tls.crt")) for obj in input_objects):
        return False
    live = {"data": dig(recorder.latest_state(secret), "data", default={})}
    issued = pem.certificates(files_in(live).get("tls.crt"))
    if not issued:
        return False
    hosts = [f"{service}.{server.namespace}.svc" for service in server.service_names]
    return not any(is_valid_for_host(pem.dns_names(issued[0]), host) for host in hosts)
