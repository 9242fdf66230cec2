"""Seals the nodes (see seal.py) and loads the sample webhook's image while kind waits for the control plane."""

import threading
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from importlib import import_module
from pathlib import Path

from hookrace.cluster import kind, node_commands, seal
from hookrace.cluster.records import ClusterRecord
from hookrace.core.polling import poll
from hookrace.machine.engine import Engine


@contextmanager
def setting_up_nodes_in_background(engine: Engine, record: ClusterRecord, toy_archive: Path | None) -> Iterator[None]:
    """Set up the nodes in the background while the `with` block runs kind. Wait for the setup when the block ends.

    If kind fails, the setup is not awaited. The caller removes the nodes, which ends any command still running in them.
    """
    kind_has_ended = threading.Event()

    def nodes_accept_commands() -> bool:
        # With cgroup v2, running a command in a node that is still booting can prevent the node's systemd from
        # starting.
        return kind.nodes_have_booted(record.folder) or kind_has_ended.is_set()

    def set_up_nodes() -> None:
        # Preload the client library: the import takes half a second, and is needed right after kind.
        import_module("kubernetes")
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
    # Wait for the kubelet first. Until it runs, key generation and the import of the control plane images use every
    # core.
    wait_for_kubelet = "until systemctl -q is-active kubelet; do sleep 0.2; done"
    engine.execute(nodes[0], wait_for_kubelet, timeout=kind.CREATE_SECONDS)
    node_commands.load_image(engine, nodes, archive)
