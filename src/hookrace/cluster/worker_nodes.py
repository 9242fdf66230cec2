"""Seals the nodes and loads the toy's image while kind is still waiting for the control plane."""

import threading
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from importlib import import_module
from pathlib import Path

from hookrace.cluster import kind, seal
from hookrace.cluster.cluster import load_image
from hookrace.cluster.records import Record
from hookrace.core.polling import poll
from hookrace.machine.engine import Engine


@contextmanager
def prepare_nodes(engine: Engine, record: Record, toy: Path | None) -> Iterator[None]:
    """Put this around kind's work. If that fails, removing the nodes ends whatever is under way here."""
    kind_is_done = threading.Event()

    def seal_and_load() -> None:
        import_module("kubernetes")  # which takes half a second, and is needed as soon as kind is done
        # Under cgroup v2, a command in a node that is still booting can keep its systemd from starting.
        poll(lambda: kind.nodes_have_booted(record.folder) or kind_is_done.is_set(), "the nodes", kind.CREATE_SECONDS)
        addresses = {node: engine.address_of(node) for node in record.nodes}
        for node in record.nodes:
            engine.execute(node, seal.script(node, addresses))
        if toy is None:  # the node image has it
            return
        # Until the kubelet runs, making keys and importing the control plane take every core.
        kubelet_runs = "until systemctl -q is-active kubelet; do sleep 0.2; done"
        engine.execute(record.nodes[0], kubelet_runs, timeout=kind.CREATE_SECONDS)
        load_image(engine, record.nodes, toy)

    pool = ThreadPoolExecutor(1)
    prepared = pool.submit(seal_and_load)
    pool.shutdown(wait=False)
    try:
        yield
    finally:
        kind_is_done.set()
    prepared.result()
