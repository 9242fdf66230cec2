"""Seals the nodes and loads the toy's image while kind is still waiting for the control plane."""

import threading
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from importlib import import_module
from pathlib import Path

from hookrace.cluster import kind, node_commands, seal
from hookrace.cluster.records import Record
from hookrace.core.polling import poll
from hookrace.machine.engine import Engine


@contextmanager
def sealing_nodes_and_loading_toy(engine: Engine, record: Record, toy_archive: Path | None) -> Iterator[None]:
    """Set the nodes up in the background while the block runs kind, and wait for that when the block ends.

    If kind fails there is no wait: removing the nodes ends whichever command is still running in them.
    """
    kind_has_ended = threading.Event()

    def nodes_accept_commands() -> bool:
        # Under cgroup v2, a command in a node that is still booting can keep its systemd from starting.
        return kind.nodes_have_booted(record.folder) or kind_has_ended.is_set()

    def set_up_nodes() -> None:
        import_module("kubernetes")  # The import takes half a second, and is needed as soon as kind is done.
        poll(nodes_accept_commands, "the nodes", kind.CREATE_SECONDS)
        _seal_nodes(engine, record.nodes)
        if toy_archive:
            _load_toy(engine, record.nodes, toy_archive)

    background = ThreadPoolExecutor(1)
    setup = background.submit(set_up_nodes)
    background.shutdown(wait=False)
    try:
        yield
    finally:
        kind_has_ended.set()
    setup.result()


def _seal_nodes(engine: Engine, nodes: list[str]) -> None:
    addresses = {node: engine.address_of(node) for node in nodes}
    for node in nodes:
        engine.execute(node, seal.script(node, addresses))


def _load_toy(engine: Engine, nodes: list[str], archive: Path) -> None:
    # Until the kubelet runs, generating keys and importing the control plane's images take every core.
    wait_for_kubelet = "until systemctl -q is-active kubelet; do sleep 0.2; done"
    engine.execute(nodes[0], wait_for_kubelet, timeout=kind.CREATE_SECONDS)
    node_commands.load_image(engine, nodes, archive)
