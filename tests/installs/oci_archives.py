"""Writes image archives in the OCI layout, as `docker save` does with the containerd image store."""

import gzip
import hashlib
import io
import json
import tarfile

from hookrace.machine.image_archive import Layer

_INDEX = "application/vnd.oci.image.index.v1+json"
_MANIFEST = "application/vnd.oci.image.manifest.v1+json"


def oci_archive(path, name, architectures=("amd64",), *, not_pulled=(), without_layer_of="", is_index=True):
    """Write one small image for each architecture. The index also lists `not_pulled`, and has an attestation."""
    blobs = {}

    def add(media_type, content, keep=True):
        content = content if isinstance(content, bytes) else json.dumps(content).encode()
        digest = hashlib.sha256(content).hexdigest()
        if keep:
            blobs[f"blobs/sha256/{digest}"] = content
        return {"mediaType": media_type, "digest": f"sha256:{digest}", "size": len(content)}

    def add_image(os, architecture):
        keep, platform, layer = architecture not in not_pulled, {"architecture": architecture, "os": os}, io.BytesIO()
        with tarfile.open(fileobj=layer, mode="w") as tar:
            tar.addfile(tarfile.TarInfo(architecture))
        rootfs = {"type": "layers", "diff_ids": [f"sha256:{hashlib.sha256(layer.getvalue()).hexdigest()}"]}
        config = add("application/vnd.oci.image.config.v1+json", platform | {"rootfs": rootfs}, keep)
        has_layer = keep and architecture != without_layer_of
        layers = [add("application/vnd.oci.image.layer.v1.tar+gzip", gzip.compress(layer.getvalue()), has_layer)]
        manifest = {"schemaVersion": 2, "mediaType": _MANIFEST, "config": config, "layers": layers}
        return add(_MANIFEST, manifest, keep) | ({"platform": platform} if is_index else {})

    top, *others = [add_image("linux", architecture) for architecture in (*architectures, *not_pulled)]
    if is_index:
        manifests = [top, *others, add_image("unknown", "unknown")]
        top = add(_INDEX, {"schemaVersion": 2, "mediaType": _INDEX, "manifests": manifests})
    index = {"schemaVersion": 2, "manifests": [top | {"annotations": {"io.containerd.image.name": name}}]}
    with Layer(path) as archive:
        archive.add_bytes("oci-layout", b'{"imageLayoutVersion": "1.0.0"}')
        archive.add_bytes("index.json", json.dumps(index).encode())
        for blob_name, content in blobs.items():
            archive.add_bytes(blob_name, content)
    return path
