"""Reads the certificate that a pod presents, with a TLS handshake from the pod's node."""

import os
import shlex
import ssl
import subprocess
from contextlib import suppress

from hookrace.core.kube import Object, dig
from hookrace.driver.pods import node_of
from hookrace.machine import shell
from hookrace.machine.engine import Engine
from hookrace.manifests import pem
from hookrace.stand_ins.pki import encoded

_HANDSHAKE_SECONDS = 5


def served_certificate(engine: Engine, pod: Object, port: int, host: str) -> pem.Certificate | None:
    """Return the certificate that a new connection to the pod gets for this host, or None if the handshake fails.

    The API server's own calls cannot tell, because the API server keeps its connections open across a renewal.
    """
    address = dig(pod, "status", "podIP")
    if not address:
        return None
    # A node may have no TLS client, and this machine may have no route to a pod. So bash on the node relays the bytes.
    relay = f"exec 3<>/dev/tcp/{shlex.quote(address)}/{port} || exit; cat <&0 >&3 2>&- & exec cat <&3"
    with engine.stream(node_of(pod), f"exec timeout {_HANDSHAKE_SECONDS} bash -c {shlex.quote(relay)}") as process:
        try:
            der = _handshake(process, host)
        finally:
            shell.end(process)
    return next(iter(pem.certificates(encoded(ssl.DER_cert_to_PEM_cert(der).encode()))), None) if der else None


def _handshake(relay: subprocess.Popen[bytes], host: str) -> bytes | None:
    assert relay.stdin is not None and relay.stdout is not None
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    # The purpose is to see the certificate, whether or not anything trusts it. No request follows the handshake.
    context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
    incoming, outgoing = ssl.MemoryBIO(), ssl.MemoryBIO()
    connection = context.wrap_bio(incoming, outgoing, server_hostname=host)
    with suppress(OSError):
        while True:
            try:
                connection.do_handshake()
            except ssl.SSLWantReadError:
                os.write(relay.stdin.fileno(), outgoing.read())
                if not (received := os.read(relay.stdout.fileno(), 65536)):
                    return None
                incoming.write(received)
            else:
                certificate = connection.getpeercert(binary_form=True)
                # End the connection properly. Otherwise the server logs an error, which a finding might then quote.
                with suppress(OSError):
                    connection.unwrap()
                with suppress(OSError):
                    os.write(relay.stdin.fileno(), outgoing.read())
                    os.read(relay.stdout.fileno(), 65536)
                return certificate
    return None
