"""Builds the "toy" image, which runs the built-in sample webhook and every stand-in container.

The image contains only Python and webhook_server/, with no base image. Its tag is a hash of this file, of
webhook_server/ and of the pinned packages, so any edit to them causes a rebuild.
"""

import functools
import json
import struct
import tempfile
from pathlib import Path

from hookrace.core import progress
from hookrace.core.bundled import bundled
from hookrace.core.kube import Object
from hookrace.machine import cache, conda, pins
from hookrace.machine.engine import Engine
from hookrace.machine.image_archive import Image, Layer, write_archive

_SYSROOT = "x86_64-conda-linux-gnu/sysroot/lib64"
_GLIBC = ("ld-linux-x86-64.so.2", "libc.so.6", "libm.so.6", "libdl.so.2", "libpthread.so.0", "librt.so.1")
_GLIBC_EXTRAS = ("libutil.so.1", "libnss_files.so.2", "libnss_dns.so.2", "libresolv.so.2")
_LIBRARIES = ("libssl.so.3", "libcrypto.so.3", "libz.so.1", "libgcc_s.so.1")
_UNUSED_STDLIB_FOLDERS = {
    "test",
    "idlelib",
    "tkinter",
    "turtledemo",
    "ensurepip",
    "lib2to3",
    "pydoc_data",
    "site-packages",
    "unittest",
}
_BASE_IMAGE_FOR_ARM = "python:3.12-slim"
_USER = 65532


def _server_sources() -> list[Path]:
    return sorted(bundled("webhook_server").glob("*.py"))


@functools.cache
def _tag() -> str:
    code = [path.read_bytes() for path in (Path(__file__), *_server_sources())]
    return cache.digest(code, pins.pinned("conda", "python"))


def name() -> str:
    return f"localhost/hookrace-toy:{_tag()}"


def entry_name(architecture: str) -> str:
    """Return the name of the cache entry that holds the image's archive."""
    return f"toy-{architecture}-{_tag()}"


def security_context() -> Object:
    """Return a securityContext with which a container of this image meets the `restricted` Pod Security Standard."""
    return {
        "runAsNonRoot": True,
        "runAsUser": _USER,
        "allowPrivilegeEscalation": False,
        "capabilities": {"drop": ["ALL"]},
        "seccompProfile": {"type": "RuntimeDefault"},
    }


def archive(engine: Engine, architecture: str) -> Path:
    """Return the image's archive from the cache, and build it if it is not there."""

    def build(folder: Path) -> None:
        if architecture == "amd64":
            with tempfile.TemporaryDirectory(dir=folder) as scratch:
                write_archive(folder / "image.tar", [from_pins(Path(scratch))])
        else:
            _build_with_engine(engine, folder / "image.tar")

    return (
        cache.entry(entry_name(architecture), "Building the image of the built-in sample webhook", build) / "image.tar"
    )


def add_c_library(layer: Layer) -> None:
    """Add glibc, which conda-forge's programs need."""
    folder = python_packages() / _SYSROOT
    for library in _GLIBC + _GLIBC_EXTRAS:
        layer.add_bytes(f"lib64/{library}", _stripped(folder / library), 0o755)


def python_packages() -> Path:
    return conda.cached("python", ["bin/python3.12", "lib/python3.12", "lib/*.so*", f"{_SYSROOT}/*.so*"])


def from_pins(scratch: Path) -> Image:
    """Build the image for x86-64 from pinned packages. Its layer is written into `scratch`."""
    packages = python_packages()
    with Layer(scratch / "toy.tar") as layer:
        layer.add_folder("tmp", 0o1777)
        add_c_library(layer)
        for library in _LIBRARIES:
            layer.add_bytes(f"usr/lib/{library}", _stripped(packages / "lib" / library), 0o755)
        layer.add_bytes("usr/bin/python3", _stripped(packages / "bin/python3.12"), 0o755)
        _add_standard_library(layer, packages)
        for source in _server_sources():
            layer.add_file(f"app/webhook_server/{source.name}", source, 0o644)
    config = {"Env": ["PATH=/usr/bin", "PYTHONPATH=/app", "PYTHONDONTWRITEBYTECODE=1"], "User": str(_USER)}
    return Image(name(), [layer], config)


def _add_standard_library(layer: Layer, packages: Path) -> None:
    for path in sorted((packages / "lib/python3.12").rglob("*")):
        relative = path.relative_to(packages)
        top_folder = relative.parts[2]
        if not path.is_file() or top_folder in _UNUSED_STDLIB_FOLDERS or top_folder.startswith("config-"):
            continue
        content = _stripped(path) if path.suffix == ".so" else path.read_bytes()
        if path.suffix == ".pyc":
            # Mark the bytecode as valid regardless of the source file's timestamp (PEP 552). Otherwise, every pod would
            # compile it again.
            content = content[:4] + (1).to_bytes(4, "little") + content[8:]
        layer.add_bytes(f"usr/{relative}", content)


def _stripped(program: Path) -> bytes:
    """Return a 64-bit ELF file without the debug data after its last segment, which would double the image's size."""
    elf = bytearray(program.read_bytes())
    table_offset, header_size, segments = struct.unpack_from("<32xQ14xHH", elf)  # e_phoff, e_phentsize, e_phnum
    end = 0
    for index in range(segments):
        offset, size = struct.unpack_from("<8xQ16xQ", elf, table_offset + index * header_size)  # p_offset, p_filesz
        end = max(end, offset + size)
    # The section headers are cut off, so the ELF header must not point at them.
    elf[40:48] = bytes(8)  # e_shoff
    elf[60:64] = bytes(4)  # e_shnum, e_shstrndx
    return bytes(elf[:end])


def _build_with_engine(engine: Engine, target: Path) -> None:
    """Build the image from the official Python image, because the pinned packages exist only for x86-64."""
    progress.say(f"No Python is pinned for this processor; building on {_BASE_IMAGE_FOR_ARM}")
    engine.pull(_BASE_IMAGE_FOR_ARM)
    # The official Python image has no bytecode, so without this step every pod would compile the standard library.
    compile_all = ["python3", "-m", "compileall", "-q", "-j0", "-x", "site-packages|lib2to3|/test/"]
    compile_all += ["--invalidation-mode", "unchecked-hash", "/usr/local/lib/python3.12", "/app"]
    steps = [
        f"FROM {_BASE_IMAGE_FOR_ARM}",
        "COPY *.py /app/webhook_server/",
        f"RUN {json.dumps(compile_all)}",
        "ENV PYTHONPATH=/app",
        f"USER {_USER}",
    ]
    recipe = "\n".join(steps)
    engine.run("build", "-t", name(), "-f", "-", bundled("webhook_server"), stdin=recipe.encode(), timeout=600)
    engine.run("save", "-o", target, name())
