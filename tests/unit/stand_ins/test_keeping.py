"""The stand-in for a program that keeps its own certificate. Two functions stand in for the API server."""

import queue
import threading
import time

import pytest

from hookrace.core.polling import poll
from webhook_server import api, certificates

WORK = {"secret_lag": 0, "bundle_lag": 0, "bundles": [], "secrets": [{"path": "/secrets/tls", "data": {"a": "YQ=="}}]}


@pytest.mark.filterwarnings("ignore::pytest.PytestUnhandledThreadExceptionWarning")
@pytest.mark.parametrize("may_watch", [True, False])
def test_it_fills_an_emptied_secret_again_and_asks_meanwhile_only_if_it_may_not_watch(monkeypatch, may_watch):
    secret, reads, changes = {"kind": "Secret", "metadata": {"name": "tls"}}, [], queue.Queue()
    ended = threading.Event()

    def call(method, _path, body=None, _headers=None):
        if ended.is_set():
            raise SystemExit
        reads.append(method)
        secret.update(body or {})
        return 200, dict(secret)

    def watch(*_):
        if ended.is_set():
            raise SystemExit
        return iter(changes.get, "end") if may_watch else ()

    monkeypatch.setattr(api, "call", call)
    monkeypatch.setattr(api, "changes", watch)
    monkeypatch.setattr(certificates, "_POLL_SECONDS", 0.01)
    monkeypatch.setattr(certificates, "_REJECTED_WATCH_RETRY_SECONDS", 0.01)
    others, keeper = set(threading.enumerate()), certificates.Keeper(WORK)
    changes.put("begun")
    threading.Thread(target=keeper.run, kwargs={"once": False}, daemon=True).start()

    def is_quiet():
        before = len(reads)
        time.sleep(0.3)
        return len(reads) == before

    poll(lambda: secret.get("data"), "the Secret", 30)
    poll(is_quiet if may_watch else lambda: len(reads) > 10, "its requests to end, or to go on", 30)
    secret["data"] = {}
    changes.put("emptied")
    assert poll(lambda: secret["data"], "the Secret again", 30) == {"a": "YQ=="}
    ended.set()
    changes.put("end")
    for thread in set(threading.enumerate()) - others:
        thread.join(30)
