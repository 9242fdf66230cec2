"""Tells when a real program has issued its certificate for the wrong name, so that no wait can help."""

from hookrace.core import events
from hookrace.core.kube import ObjectRef, dig, reference
from hookrace.driver.state import LabState
from hookrace.install.installable import Installable
from hookrace.install.plan import Server
from hookrace.install.plan.issuers import covers
from hookrace.install.plan.mounts import files_in
from hookrace.manifests import pem


def webhooks_with_a_wrong_name(state: LabState, install: Installable) -> set[str]:
    """Their keys. A certificate of the input, or of an earlier install, may yet be replaced, and does not count."""
    if any(action.verb in ("upgrade", "uninstall") for action in state.recorder.of(events.Action)):
        return set()
    servers = [server for server in install.servers if server.real and _lacks_every_name(state, install, server)]
    return {key for server in servers for key in server.webhooks}


def _lacks_every_name(state: LabState, install: Installable, server: Server) -> bool:
    hosts = [f"{service}.{server.namespace}.svc" for service in server.services]
    for credentials in server.credentials:
        secret = reference("v1", "Secret", credentials.secret, server.namespace)
        if credentials.source != "own" or not credentials.secret:
            return False
        shipped = [document.obj for document in install.documents if document.ref == ObjectRef.of(secret)]
        live = {"data": dig(state.recorder.latest(secret), "data", default={})}
        issued = pem.certificates(files_in(live).get("tls.crt"))
        if not issued or any(pem.certificates(files_in(obj).get("tls.crt")) for obj in shipped):
            return False
        if any(covers(pem.dns_names(issued[0]), host) for host in hosts):
            return False
    return bool(server.credentials)
