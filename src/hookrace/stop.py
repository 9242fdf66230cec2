"""One switch that tells every thread of a run to give up."""

import threading

from hookrace.errors import Interrupted

requested = threading.Event()


def check() -> None:
    if requested.is_set():
        raise Interrupted


def sleep(seconds: float) -> None:
    if requested.wait(seconds):
        raise Interrupted
