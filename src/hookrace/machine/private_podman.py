"""Sets up hookrace's own Podman, which lives in the cache and shares nothing with a Podman that the user installed."""

import json
import os
import shutil
from functools import partial
from pathlib import Path

from hookrace.core import progress
from hookrace.core.errors import MachineError
from hookrace.machine import cache, conda, locks, shell

_PROGRAMS = ["bin/podman", "bin/conmon", "bin/runc", "bin/aardvark-dns", "lib/podman/netavark", "lib/*.so*"]
# These paths are hard-coded in Podman, so a Podman that runs as root would share them with the user's own Podman.
# hookrace patches the binary, and replaces each path with the given name under `state_folder()`. The names are chosen
# so that each path keeps its length.
_BUILT_IN_PATHS = {
    b"/run/containers/networks": "net",
    b"/var/lib/containers/cache": "blob",
    b"/run/lock/netavark.lock": "lk",
}


def prepare() -> tuple[Path, dict[str, str]]:
    """Fetch and configure Podman, and return its path and the environment to run it in."""
    prefix = packages()
    home = _home()
    runtime = _runtime_folder()
    adapted = cache.entry(_adapted_name("podman", prefix), "Adapting Podman", partial(_relocate_podman, prefix))
    with cache.explained_disk_errors():
        state_folder().mkdir(mode=0o700, exist_ok=True)
        _write_if_changed(home / "containers.conf", _containers_conf(prefix, home, runtime, runc(prefix)))
        _write_if_changed(
            home / "storage.conf",
            _toml_table("storage", driver="overlay", graphroot=home / "storage", runroot=runtime)
            + _toml_table("storage.options", skip_mount_home="true"),
        )
        _write_if_changed(home / ".config/containers/policy.json", '{"default": [{"type": "insecureAcceptAnything"}]}')
        (home / "tmp").mkdir(exist_ok=True)
    env = {key: value for key, value in os.environ.items() if not key.startswith(("XDG_", "CONTAINER"))}
    return adapted / "bin/podman", env | {
        "PODMAN_IGNORE_CGROUPSV1_WARNING": "1",
        "HOME": str(home),
        "TMPDIR": str(home / "tmp"),
        "PATH": f"{prefix / 'bin'}{os.pathsep}{os.environ.get('PATH', os.defpath)}",
        "CONTAINERS_CONF": str(home / "containers.conf"),
        "CONTAINERS_STORAGE_CONF": str(home / "storage.conf"),
    }


def users_registry_auth_file() -> Path | None:
    """Return the user's registry credentials file.

    hookrace's own Podman has another HOME, and would not find the file.
    """
    candidates: list[str | Path] = [
        os.environ.get("REGISTRY_AUTH_FILE", ""),
        f"{os.environ.get('XDG_RUNTIME_DIR', '/run/user/0')}/containers/auth.json",
        Path.home() / ".config/containers/auth.json",
        Path(os.environ.get("DOCKER_CONFIG") or Path.home() / ".docker") / "config.json",
    ]
    return next((Path(candidate) for candidate in candidates if Path(candidate).is_file()), None)


def packages() -> Path:
    """Return the folder of the unpatched Podman and its helper programs. Download them if they are not in the cache."""
    return conda.cached("podman", _PROGRAMS)


def entry_names() -> list[str]:
    """Return the names of the cache entries that hold the patched ("adapted") podman and runc."""
    prefix = cache.location(conda.entry_name("podman"))
    return [_adapted_name(program, prefix) for program in ("podman", "runc")]


def has_storage() -> bool:
    return (_home() / "storage").is_dir()


def remove_runtime_folders() -> None:
    """Remove Podman's folders under /run, unless a container or a run that is building an image still needs them."""
    folders = [folder for folder in (_runtime_folder(), state_folder()) if folder.exists()]
    if not folders or os.geteuid() != 0:
        return
    if any(locks.is_held(lock_file) for lock_file in cache.root().glob("locks/*")):
        return
    if has_storage():
        program, env = prepare()
        try:
            if shell.run([program, "ps", "-q"], env=env).strip():
                return
        except MachineError:  # The storage is damaged, and the next run replaces it.
            return
    for folder in (_runtime_folder(), state_folder()):
        shutil.rmtree(folder, ignore_errors=True)


def runc(prefix: Path) -> Path:
    """Return a copy of runc that is patched to load its libraries from `prefix`."""
    return cache.entry(_adapted_name("runc", prefix), "Adapting runc", partial(_relocate_runc, prefix)) / "runc"


def replace_damaged_storage(problem: MachineError) -> None:
    """Delete Podman's images and networks, unless a cluster still has containers there."""
    home = _home()
    if any(cache.root().glob("clusters/*/record.json")):
        raise MachineError(
            f"the storage of hookrace's own Podman is damaged. Run `hookrace down`, or delete {home}.\n{problem}"
        )
    progress.say("The storage of hookrace's own Podman is damaged; replacing it")
    for folder in ("storage", "networks"):
        shutil.rmtree(home / folder, ignore_errors=True)


def _home() -> Path:
    return cache.root() / "podman"


def _runtime_folder() -> Path:
    """Return the folder for Podman's sockets.

    It is in /run, because its path must be short and a reboot must empty it.
    """
    return Path("/run") / f"hookrace-{cache.digest(str(_home()))}"


def state_folder() -> Path:
    """Return a folder whose path is short enough to replace the paths that are built into Podman."""
    return Path("/run") / f"hookrace-{cache.digest(str(_home()))[:6]}"


def _adapted_name(program: str, prefix: Path) -> str:
    return f"{program}-adapted-{cache.digest(prefix)}"


def _relocate_podman(prefix: Path, folder: Path) -> None:
    content = (prefix / "bin/podman").read_bytes()
    for built_in, name in _BUILT_IN_PATHS.items():
        replacement = os.fsencode(state_folder() / name)
        assert len(replacement) == len(built_in) and content.count(built_in) == 1, built_in
        content = content.replace(built_in, replacement)
    (folder / "bin").mkdir()
    (folder / "bin/podman").write_bytes(content)
    (folder / "bin/podman").chmod(0o755)
    (folder / "lib").symlink_to(prefix / "lib")  # Podman looks for its libraries in ../lib.


def _relocate_runc(prefix: Path, folder: Path) -> None:
    """Copy runc, and replace the placeholder that conda leaves in the binary with the real path of the libraries."""
    content = (prefix / "bin/runc").read_bytes()
    middle = content.index(b"_placehold")
    start, end = content.rindex(b"\0", 0, middle) + 1, content.index(b"\0", middle)
    search_path = os.fsencode(prefix / "lib")
    if len(search_path) > end - start:
        raise MachineError(f"the path of the cache, {cache.root()}, is too long. Set HOOKRACE_CACHE to a shorter path.")
    (folder / "runc").write_bytes(content[:start] + search_path.ljust(end - start, b"\0") + content[end:])
    (folder / "runc").chmod(0o755)


def _containers_conf(prefix: Path, home: Path, runtime: Path, runc: Path) -> str:
    import resource  # Windows has no such module, so it cannot be imported at the top.

    open_files = min(resource.getrlimit(resource.RLIMIT_NOFILE)[1], 1 << 20)
    limits = [f"nofile={open_files}:{open_files}"]
    return "".join(
        [
            _toml_table("containers", log_driver="k8s-file", pids_limit=-1, default_ulimits=limits),
            _toml_table("network", firewall_driver="none", network_config_dir=home / "networks"),
            _toml_table(
                "engine",
                cgroup_manager="cgroupfs",
                events_logger="none",
                lock_type="file",
                runtime="runc",
                tmp_dir=runtime / "tmp",
                image_copy_tmp_dir=home / "tmp",
                conmon_path=[prefix / "bin/conmon"],
                helper_binaries_dir=[prefix / "lib/podman", prefix / "bin"],
            ),
            _toml_table("engine.runtimes", runc=[runc]),
        ]
    )


def _toml_table(table: str, **values: object) -> str:
    lines = [f"{key} = {json.dumps(value, default=str, ensure_ascii=False)}\n" for key, value in values.items()]
    return f"[{table}]\n{''.join(lines)}"


def _write_if_changed(path: Path, text: str) -> None:
    content = text.encode()
    if not path.is_file() or path.read_bytes() != content:
        path.parent.mkdir(parents=True, exist_ok=True)
        draft = path.with_name(f"{path.name}.{os.urandom(4).hex()}")
        draft.write_bytes(content)
        draft.rename(path)  # Rename atomically, because another run may be reading the file.
