"""The one image that every toy pod runs: Python and webhook_server/, on nothing else."""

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
_UNUSED = {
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
_PYTHON_ELSEWHERE = "python:3.12-slim"
_USER = 65532


def _sources() -> list[Path]:
    return sorted(bundled("webhook_server").glob("*.py"))


@functools.cache
def _tag() -> str:
    code = [path.read_bytes() for path in (Path(__file__), *_sources())]
    return cache.digest(code, pins.pinned("conda", "python"))


def name() -> str:
    return f"localhost/hookrace-toy:{_tag()}"


def entry_name(architecture: str) -> str:
    return f"toy-{architecture}-{_tag()}"


def security_context() -> Object:
    """With this, a container of the image passes even the restricted Pod Security level."""
    return {
        "runAsNonRoot": True,
        "runAsUser": _USER,
        "allowPrivilegeEscalation": False,
        "capabilities": {"drop": ["ALL"]},
        "seccompProfile": {"type": "RuntimeDefault"},
    }


def archive(engine: Engine, architecture: str) -> Path:
    def build(folder: Path) -> None:
        if architecture == "amd64":
            with tempfile.TemporaryDirectory(dir=folder) as scratch:
                write_archive(folder / "image.tar", [from_pins(Path(scratch))])
        else:
            _build_with_engine(engine, folder / "image.tar")

    return cache.entry(entry_name(architecture), "Building the toy's image", build) / "image.tar"


def add_c_library(layer: Layer) -> None:
    folder = _runtime() / _SYSROOT
    for library in _GLIBC + _GLIBC_EXTRAS:
        layer.add_bytes(f"lib64/{library}", _stripped(folder / library), 0o755)


def _runtime() -> Path:
    return conda.cached("python", ["bin/python3.12", "lib/python3.12", "lib/*.so*", f"{_SYSROOT}/*.so*"])


def from_pins(scratch: Path) -> Image:
    runtime = _runtime()
    with Layer(scratch / "toy.tar") as layer:
        layer.add_folder("tmp", 0o1777)
        add_c_library(layer)
        for library in _LIBRARIES:
            layer.add_bytes(f"usr/lib/{library}", _stripped(runtime / "lib" / library), 0o755)
        layer.add_bytes("usr/bin/python3", _stripped(runtime / "bin/python3.12"), 0o755)
        _add_standard_library(layer, runtime)
        for source in _sources():
            layer.add_file(f"app/webhook_server/{source.name}", source, 0o644)
    config = {"Env": ["PATH=/usr/bin", "PYTHONPATH=/app", "PYTHONDONTWRITEBYTECODE=1"], "User": str(_USER)}
    return Image(name(), [layer], config)


def _add_standard_library(layer: Layer, runtime: Path) -> None:
    for path in sorted((runtime / "lib/python3.12").rglob("*")):
        relative = path.relative_to(runtime)
        if not path.is_file() or relative.parts[2] in _UNUSED or relative.parts[2].startswith("config-"):
            continue
        content = _stripped(path) if path.suffix == ".so" else path.read_bytes()
        if path.suffix == ".pyc":
            # Mark the bytecode as valid whatever the source's date (PEP 552), or every pod would compile it again.
            content = content[:4] + (1).to_bytes(4, "little") + content[8:]
        layer.add_bytes(f"usr/{relative}", content)


def _stripped(program: Path) -> bytes:
    """A 64-bit ELF file, cut after its last segment. The rest is for debuggers, and would be half of the image."""
    elf = bytearray(program.read_bytes())
    table, entry_size, entries = struct.unpack_from("<32xQ14xHH", elf)
    end = max(sum(struct.unpack_from("<8xQ16xQ", elf, table + each * entry_size)) for each in range(entries))
    elf[40:48], elf[60:64] = bytes(8), bytes(4)  # there are no section headers now
    return bytes(elf[:end])


def _build_with_engine(engine: Engine, target: Path) -> None:
    """Nothing is pinned for other processors, so start from Python's own image."""
    progress.say(f"No Python is pinned for this processor; building on {_PYTHON_ELSEWHERE}")
    engine.pull(_PYTHON_ELSEWHERE)
    # That image has no bytecode, so every pod would compile the standard library again.
    compile_all = ["python3", "-m", "compileall", "-q", "-j0", "-x", "site-packages|lib2to3|/test/"]
    compile_all += ["--invalidation-mode", "unchecked-hash", "/usr/local/lib/python3.12", "/app"]
    steps = [
        f"FROM {_PYTHON_ELSEWHERE}",
        "COPY *.py /app/webhook_server/",
        f"RUN {json.dumps(compile_all)}",
        "ENV PYTHONPATH=/app",
        f"USER {_USER}",
    ]
    recipe = "\n".join(steps)
    engine.run("build", "-t", name(), "-f", "-", bundled("webhook_server"), stdin=recipe.encode(), timeout=600)
    engine.run("save", "-o", target, name())
