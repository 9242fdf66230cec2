"""hookrace's own mutating webhook, which runs on the node and puts stand-ins into the pods of a user's install.

A stand-in replaces a container whose image is not available. The same server is also an authorization webhook, which
denies the writes that hookrace's cluster/kind_config.py describes.
"""

import base64
import json
import ssl
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any

from webhook_server import swapping
from webhook_server.protocol import log

_DENIAL_REASON = "hookrace's stand-ins depend on this object, so nothing may change it"


def plan_in(folder: Path) -> dict[str, Any]:
    """Return the merged plans in the folder.

    Each variant on the cluster writes one plan, which swapping.py describes.
    """
    plan: dict[str, Any] = {"containers": [], "trusted": [], "bounded": [], "real": {}, "first": {}}
    for file in folder.glob("*.json"):
        for key, part in json.loads(file.read_text()).items():
            plan[key] = plan.get(key, {}) | part if isinstance(part, dict) else plan[key] + part
    return plan


class Server(ThreadingHTTPServer):
    request_queue_size = 128
    folder: Path
    context: ssl.SSLContext

    def finish_request(self, request: Any, client_address: Any) -> None:
        with self.context.wrap_socket(request, server_side=True) as secured:
            super().finish_request(secured, client_address)


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    server: Server

    def do_POST(self) -> None:
        review = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        answer = {key: review[key] for key in ("apiVersion", "kind")}
        if review["kind"] == "SubjectAccessReview":  # The API server sends only the requests that must be denied.
            answer["status"] = {"allowed": False, "denied": True, "reason": _DENIAL_REASON}
        else:
            patch = json.dumps(swapping.patch_for(review["request"], plan_in(self.server.folder))).encode()
            change = {"patchType": "JSONPatch", "patch": base64.b64encode(patch).decode()}
            answer["response"] = {"uid": review["request"]["uid"], "allowed": True, **change}
        body = json.dumps(answer).encode()
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_: object) -> None:
        """Disable the request log, because nothing reads it."""


def main(port: str, folder: str) -> None:
    while True:
        try:
            server = Server(("127.0.0.1", int(port)), Handler)
            break
        except OSError:  # The port is still held by the server of an earlier run, which is stopping.
            time.sleep(0.2)
    server.folder, server.context = Path(folder), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    server.context.load_cert_chain(server.folder / "serving.pem")
    log("swapping")
    server.serve_forever(3600)
