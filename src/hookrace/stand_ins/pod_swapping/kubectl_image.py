"""Builds the image in which an install's kubectl Jobs run, from the node's own kubectl."""

import posixpath
import shlex

from hookrace.cluster.cluster import Cluster
from hookrace.core.kube import dig, reference
from hookrace.machine import scratch
from hookrace.machine.image_archive import Image, Layer, write_archive

KUBECTL_IMAGE = "localhost/hookrace-kubectl:node"
# Some builds of kubectl are linked against the node's C library.
_C_LIBRARY = ("/lib*/ld-linux*", *(f"/lib/*-gnu/lib{name}.so.?" for name in ("c", "dl", "pthread", "resolv")))


def load_kubectl_image(cluster: Cluster) -> None:
    """Build and load the image, unless the cluster already has it.

    The image uses the node's kubectl, which matches the cluster's Kubernetes version and CPU architecture.
    """
    node = cluster.control_plane

    def run_on_node(script: str) -> str:
        return cluster.engine.execute(node, script).strip()

    if run_on_node(f"ctr -n k8s.io images ls -q name=={shlex.quote(KUBECTL_IMAGE)}"):
        return
    sources = {"/usr/bin/kubectl": run_on_node("command -v kubectl")}
    sources |= {library: library for library in run_on_node(f"ls {' '.join(_C_LIBRARY)} 2>/dev/null || true").split()}
    architecture = dig(cluster.api.get(reference("v1", "Node", node)), "status", "nodeInfo", "architecture")
    with scratch.folder() as folder:
        with Layer(folder / "layer.tar") as layer:
            for path_in_image, source in sources.items():
                cluster.engine.run("cp", f"{node}:{run_on_node(f'readlink -f {source}')}", folder / "file")
                layer.add_file(posixpath.normpath(path_in_image).lstrip("/"), folder / "file")
        write_archive(folder / "image.tar", [Image(KUBECTL_IMAGE, [layer], {"Env": ["PATH=/usr/bin"]}, architecture)])
        cluster.load_image(folder / "image.tar")
