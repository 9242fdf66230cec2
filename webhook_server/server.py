"""The built-in sample webhook: an HTTPS server whose flags reproduce the faults of real webhook servers."""

import argparse
import itertools
import json
import os
import signal
import socketserver
import ssl
import threading
import time
from collections.abc import Mapping
from contextlib import suppress
from http.server import BaseHTTPRequestHandler
from pathlib import Path
from typing import Any, NoReturn

from webhook_server import api, decisions
from webhook_server.protocol import log

# While this event is cleared, webhook calls hang, but health checks are still answered. SIGUSR1 clears the event and
# SIGUSR2 sets it.
_answering = threading.Event()
# While this event is set, every connection is dropped as if the server were gone. SIGHUP sets the event and SIGCONT
# clears it.
_dropping_connections = threading.Event()
_PEM_PRIVATE_KEY_MARKER = b"PRIVATE KEY-----"


def parse(arguments: list[str]) -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="webhook_server webhook")
    for flag in ("--port", "--health-port", "--tls-health-port"):
        parser.add_argument(flag, type=int, action="append", default=[])
    for flag in ("--startup-delay", "--latency", "--shutdown-delay"):
        parser.add_argument(flag, type=float, default=0, metavar="SECONDS")
    for flag in ("--path", "--review-version"):
        parser.add_argument(flag, action="append", default=[], help="reject requests with any other value (repeatable)")
    parser.add_argument("--bind", default="")
    parser.add_argument("--cert", type=Path)
    parser.add_argument("--key", type=Path)
    parser.add_argument("--mode", choices=decisions.MODES, default="identity")
    parser.add_argument("--readiness", choices=("tls", "early"), default="tls", help="when the health ports open")
    parser.add_argument("--read-once", action="store_true", help="never reload the certificate")
    parser.add_argument("--keep-alive", action="store_true", help="let the API server pool its connections")
    parser.add_argument(
        "--wait-for-api", type=int, metavar="PORT", help="before listening, wait for the API server on this port"
    )
    parser.add_argument("--hold-while", type=Path, metavar="FILE", help="do not listen while this file exists")
    return parser.parse_args(arguments)


class Certificate:
    """A serving certificate, which `refresh` loads again whenever the certificate file has changed."""

    def __init__(self, cert: Path, key: Path) -> None:
        self._files = (cert, key)
        self._loaded = b""
        self.context: ssl.SSLContext | None = None

    def refresh(self) -> None:
        with suppress(OSError):  # The files do not exist yet, or are only partly written.
            content = self._files[0].read_bytes()
            if content != self._loaded:
                context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
                context.load_cert_chain(*self._files)
                verb = "reloaded" if self._loaded else "loaded"
                self.context, self._loaded = context, content
                log(f"{verb} the certificate")  # Log this last, because hookrace acts as soon as it sees the line.


class MountedCertificate(Certificate):
    """Finds a certificate and its key in the mounted `paths`, under any file names. If `pem` is given, uses that."""

    def __init__(self, paths: list[str], pem: str) -> None:
        super().__init__(Path(), Path())
        self._paths = [Path(path) for path in paths]
        if pem:
            file = Path(f"/dev/shm/{os.urandom(8).hex()}.pem")  # /dev/shm is the only writable folder.
            file.write_text(pem)
            self._paths = [file]

    def refresh(self) -> None:
        with suppress(OSError):
            candidates = [file for path in self._paths for file in (path, *path.glob("[!.]*"), *path.glob("[!.]*/*"))]
            # The CA's certificate and key may be in the same folder as the server's, so CA files are tried last.
            candidates.sort(key=lambda file: (not file.name.startswith("tls."), "ca" in file.stem.lower()))
            contents = {file: file.read_bytes() for file in candidates if file.is_file()}
            if self._loaded and contents.get(self._files[0]) == self._loaded:
                return
            before = self._loaded
            key_files = [file for file, content in contents.items() if _PEM_PRIVATE_KEY_MARKER in content]
            for pair in itertools.product(contents, key_files):
                self._files = pair
                super().refresh()
                if self._loaded != before:
                    return


class Server(socketserver.ThreadingTCPServer):
    allow_reuse_address = daemon_threads = True
    request_queue_size = 128

    def __init__(self, port: int, options: argparse.Namespace, certificate: Certificate | None) -> None:
        super().__init__((options.bind, port), Handler)
        self.options, self.certificate = options, certificate
        threading.Thread(target=self.serve_forever, args=(3600,), daemon=True).start()

    def finish_request(self, request: Any, client_address: Any) -> None:
        if _dropping_connections.is_set():
            return
        with suppress(OSError):  # a TCP probe, or a caller that rejected the certificate or gave up
            if self.certificate and self.certificate.context:
                request = self.certificate.context.wrap_socket(request, server_side=True)
            with request:
                super().finish_request(request, client_address)


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    server: Server

    def do_GET(self) -> None:
        """Answer a health check, or the API server's discovery request for an APIService."""
        parts = self.path.partition("?")[0].strip("/").split("/")
        if parts[0] == "apis" and len(parts) == 3:
            resources = [{"name": "standins", "kind": "StandIn", "namespaced": False, "verbs": ["get"]}]
            listing = {"apiVersion": "v1", "kind": "APIResourceList", "groupVersion": "/".join(parts[1:])}
            return self._reply(listing | {"resources": resources})
        return self._reply({}, 404 if parts[0] in ("apis", "openapi") else 200)

    def do_POST(self) -> None:
        review = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        request = review["request"]
        log(f"{self.path}: {request.get('operation', 'CONVERT')} {request.get('kind', {}).get('kind', '')}")
        options = self.server.options
        if options.path and self.path.partition("?")[0] not in options.path:
            return self._reply({}, 404)
        if options.review_version and review["apiVersion"].rpartition("/")[2] not in options.review_version:
            return self._reply({}, 400)
        _answering.wait()
        time.sleep(options.latency)
        return self._reply(decisions.answer(options.mode, self.path, review))

    def _reply(self, answer: dict[str, Any], code: int = 200) -> None:
        body = json.dumps(answer).encode()
        self.send_response(code)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(body)))
        if not self.server.options.keep_alive:
            # The API server checks the certificate only when it connects, so a reused connection would hide a replaced
            # or expired certificate.
            self.send_header("Connection", "close")
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_: object) -> None:
        """Disable the request log, which would be filled with the kubelet's probes."""


def main(arguments: list[str]) -> None:
    options = parse(arguments)
    serve(options, dict.fromkeys(options.port, Certificate(options.cert, options.key)))


def serve(options: argparse.Namespace, certificates: Mapping[int, Certificate]) -> NoReturn:
    """Serve until the process is stopped. `certificates` maps each TLS port to its certificate."""
    signal.signal(signal.SIGTERM, lambda *_: _shut_down(options.shutdown_delay))
    signal.signal(signal.SIGUSR1, lambda *_: _hang())
    signal.signal(signal.SIGUSR2, lambda *_: _answering.set())
    signal.signal(signal.SIGHUP, lambda *_: _dropping_connections.set())
    signal.signal(signal.SIGCONT, lambda *_: _dropping_connections.clear())
    _answering.set()
    start_time = time.monotonic()
    log("started")
    plain_health_ports = dict.fromkeys(options.health_port)
    distinct_certificates = list(dict.fromkeys(certificates.values()))
    if options.readiness == "early":
        _start_servers(plain_health_ports, options)
    _wait_until_able_to_serve(options, distinct_certificates)
    _start_servers(dict.fromkeys(options.tls_health_port, distinct_certificates[0]) | dict(certificates), options)
    log(f"listening on {', '.join(map(str, certificates))}")
    # The container runtime stamps a line when it reads the line, which a busy node does late.
    log(f"startup took {time.monotonic() - start_time:.1f} s")
    if options.readiness == "tls":
        _start_servers(plain_health_ports, options)
    while True:
        time.sleep(0.5)
        for certificate in distinct_certificates:
            if not options.read_once:
                certificate.refresh()


def _start_servers(ports: Mapping[int, Certificate | None], options: argparse.Namespace) -> None:
    for port, certificate in ports.items():
        Server(port, options, certificate)


def _wait_until_able_to_serve(options: argparse.Namespace, certificates: list[Certificate]) -> None:
    while options.wait_for_api and not api.api_server_answers_on_loopback(options.wait_for_api):
        log("waiting for the API server's /version")
        time.sleep(2)
    while options.hold_while and options.hold_while.exists():
        time.sleep(0.1)
    time.sleep(options.startup_delay)
    for certificate in certificates:
        certificate.refresh()
        while certificate.context is None:
            time.sleep(0.2)
            certificate.refresh()


def _hang() -> None:
    _answering.clear()
    log("hanging")


def _shut_down(delay: float) -> None:
    log(f"told to stop; serving for {delay:g} s more")
    time.sleep(delay)
    os._exit(0)
