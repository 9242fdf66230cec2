"""The toy webhook: an HTTPS server with the faults that real ones have."""

import argparse
import json
import os
import signal
import socketserver
import ssl
import threading
import time
from contextlib import suppress
from http.server import BaseHTTPRequestHandler
from pathlib import Path
from typing import Any

from webhook_server import api, decisions
from webhook_server.protocol import log

# SIGUSR1 clears it and SIGUSR2 sets it again. Health checks are answered all the while.
_answering = threading.Event()


def parse(arguments: list[str]) -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="webhook_server webhook")
    for flag in ("--port", "--health-port", "--tls-health-port"):
        parser.add_argument(flag, type=int, action="append", default=[])
    for flag in ("--startup-delay", "--latency", "--shutdown-delay"):
        parser.add_argument(flag, type=float, default=0, metavar="SECONDS")
    for flag in ("--path", "--review-version"):
        parser.add_argument(flag, action="append", default=[], help="serve only these")
    parser.add_argument("--bind", default="")
    parser.add_argument("--cert", type=Path, required=True)
    parser.add_argument("--key", type=Path, required=True)
    parser.add_argument("--mode", choices=decisions.MODES, default="identity")
    parser.add_argument("--readiness", choices=("tls", "early"), default="tls", help="when the health ports open")
    parser.add_argument("--read-once", action="store_true", help="never reload the certificate")
    parser.add_argument("--keep-alive", action="store_true", help="let the API server pool its connections")
    parser.add_argument("--wait-for-api", type=int, metavar="PORT", help="first wait for /version on loopback")
    parser.add_argument("--hold-while", type=Path, metavar="FILE", help="then wait until this file is gone")
    return parser.parse_args(arguments)


class Certificate:
    def __init__(self, cert: Path, key: Path) -> None:
        self._files = (cert, key)
        self._loaded = b""
        self.context: ssl.SSLContext | None = None

    def refresh(self) -> None:
        with suppress(OSError):  # not there yet, or half written
            content = self._files[0].read_bytes()
            if content != self._loaded:
                context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
                context.load_cert_chain(*self._files)
                verb = "reloaded" if self._loaded else "loaded"
                self.context, self._loaded = context, content
                log(f"{verb} the certificate")  # only now, since others act on this line


class Server(socketserver.ThreadingTCPServer):
    allow_reuse_address = daemon_threads = True
    request_queue_size = 128

    def __init__(self, port: int, options: argparse.Namespace, certificate: Certificate | None) -> None:
        super().__init__((options.bind, port), Handler)
        self.options, self.certificate = options, certificate
        threading.Thread(target=self.serve_forever, args=(3600,), daemon=True).start()

    def finish_request(self, request: Any, client_address: Any) -> None:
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
        self._reply({})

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
            # A pooled connection would hide a swapped or expired certificate.
            self.send_header("Connection", "close")
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_: object) -> None:
        """Probes would drown everything else."""


def main(arguments: list[str]) -> None:
    options = parse(arguments)
    certificate = Certificate(options.cert, options.key)
    signal.signal(signal.SIGTERM, lambda *_: _shut_down(options.shutdown_delay))
    signal.signal(signal.SIGUSR1, lambda *_: _hang())
    signal.signal(signal.SIGUSR2, lambda *_: _answering.set())
    _answering.set()
    log("started")
    if options.readiness == "early":
        _open(options.health_port, options, None)
    _wait_to_serve(options, certificate)
    _open(options.port + options.tls_health_port, options, certificate)
    log(f"listening on {', '.join(map(str, options.port))}")
    if options.readiness == "tls":
        _open(options.health_port, options, None)
    while True:
        time.sleep(0.5)
        if not options.read_once:
            certificate.refresh()


def _open(ports: list[int], options: argparse.Namespace, certificate: Certificate | None) -> None:
    for port in set(ports):
        Server(port, options, certificate)


def _wait_to_serve(options: argparse.Namespace, certificate: Certificate) -> None:
    while options.wait_for_api and not api.answers_on_loopback(options.wait_for_api):
        log("waiting for the API server's /version")
        time.sleep(2)
    while options.hold_while and options.hold_while.exists():
        time.sleep(0.1)
    time.sleep(options.startup_delay)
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
