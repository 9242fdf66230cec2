"""A Podman that lives in the cache and shares no settings, images or containers with the user's."""

import json
import os
import shutil
from functools import partial
from pathlib import Path

from hookrace.core import progress
from hookrace.core.errors import MachineError
from hookrace.machine import cache, conda, locks, shell

_PROGRAMS = ["bin/podman", "bin/conmon", "bin/runc", "bin/aardvark-dns", "lib/podman/netavark", "lib/*.so*"]
# Root's Podman has no setting for these, and would share them with the user's own. Each new ending keeps the length.
_BUILT_IN_PATHS = {
    b"/run/containers/networks": "net",
    b"/var/lib/containers/cache": "blob",
    b"/run/lock/netavark.lock": "lk",
}


def prepare() -> tuple[Path, dict[str, str]]:
    """The program and the environment to run it in."""
    prefix, home, runtime = packages(), _home(), _runtime_folder()
    adapted = cache.entry(_adapted_name("podman", prefix), "Adapting Podman", partial(_relocate_podman, prefix))
    with cache.explained_disk_errors():
        state_folder().mkdir(mode=0o700, exist_ok=True)
        _write(home / "containers.conf", _containers_conf(prefix, home, runtime, runc(prefix)))
        _write(
            home / "storage.conf",
            _toml("storage", driver="overlay", graphroot=home / "storage", runroot=runtime)
            + _toml("storage.options", skip_mount_home="true"),
        )
        _write(home / ".config/containers/policy.json", '{"default": [{"type": "insecureAcceptAnything"}]}')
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


def users_logins() -> Path | None:
    """Where `podman login` or `docker login` keeps them. The private Podman has another home."""
    places: list[str | Path] = [
        os.environ.get("REGISTRY_AUTH_FILE", ""),
        f"{os.environ.get('XDG_RUNTIME_DIR', '/run/user/0')}/containers/auth.json",
        Path.home() / ".config/containers/auth.json",
        Path(os.environ.get("DOCKER_CONFIG") or Path.home() / ".docker") / "config.json",
    ]
    return next((Path(each) for each in places if Path(each).is_file()), None)


def packages() -> Path:
    return conda.cached("podman", _PROGRAMS)


def entry_names() -> list[str]:
    prefix = cache.location(conda.entry_name("podman"))
    return [_adapted_name(program, prefix) for program in ("podman", "runc")]


def has_storage() -> bool:
    return (_home() / "storage").is_dir()


def is_from_older_version(network: str) -> bool:
    """Whether an older hookrace made it, with Podman's built-in paths. Only that Podman can take it down."""
    return any(Path("/run/containers/networks/aardvark-dns").glob(f"{network}*"))


def remove_runtime_folders() -> None:
    """What it keeps under /run, unless a container or a run that is building an image still needs it."""
    folders = [each for each in (_runtime_folder(), state_folder()) if each.exists()]
    if not folders or os.geteuid() or any(map(locks.is_held, cache.root().glob("locks/*"))):
        return
    if has_storage():
        program, env = prepare()
        try:
            if shell.run([program, "ps", "-q"], env=env).strip():
                return
        except MachineError:  # damaged storage, which the next run replaces
            return
    for folder in (_runtime_folder(), state_folder()):
        shutil.rmtree(folder, ignore_errors=True)


def runc(prefix: Path) -> Path:
    """The one in Podman's folder, made to run from there."""
    return cache.entry(_adapted_name("runc", prefix), "Adapting runc", partial(_relocate_runc, prefix)) / "runc"


def start_afresh(problem: MachineError) -> None:
    home = _home()
    if any(cache.root().glob("clusters/*/record.json")):  # their containers live in this storage
        raise MachineError(
            f"the private Podman's storage is damaged. Run `hookrace down`, or delete {home}.\n{problem}"
        )
    progress.say("The private Podman's storage is damaged; replacing it")
    for folder in ("storage", "networks"):
        shutil.rmtree(home / folder, ignore_errors=True)


def _home() -> Path:
    return cache.root() / "podman"


def _runtime_folder() -> Path:
    """Sockets live here, so the path must be short; and a reboot must empty it."""
    return Path("/run") / f"hookrace-{cache.digest(str(_home()))}"


def state_folder() -> Path:
    """Shorter still, to fit where the built-in paths were."""
    return Path("/run") / f"hookrace-{cache.digest(str(_home()))[:6]}"


def _adapted_name(program: str, prefix: Path) -> str:
    return f"{program}-adapted-{cache.digest(prefix)}"


def _relocate_podman(prefix: Path, folder: Path) -> None:
    content = (prefix / "bin/podman").read_bytes()
    for built_in, name in _BUILT_IN_PATHS.items():
        own = os.fsencode(state_folder() / name)
        assert len(own) == len(built_in) and content.count(built_in) == 1, built_in
        content = content.replace(built_in, own)
    (folder / "bin").mkdir()
    (folder / "bin/podman").write_bytes(content)
    (folder / "bin/podman").chmod(0o755)
    (folder / "lib").symlink_to(prefix / "lib")  # it finds its libraries beside its own folder


def _relocate_runc(prefix: Path, folder: Path) -> None:
    """runc finds its libraries by an absolute path, for which conda leaves a placeholder in the binary."""
    content = (prefix / "bin/runc").read_bytes()
    middle = content.index(b"_placehold")
    start, end = content.rindex(b"\0", 0, middle) + 1, content.index(b"\0", middle)
    search_path = os.fsencode(prefix / "lib")
    if len(search_path) > end - start:
        raise MachineError(f"the path of the cache, {cache.root()}, is too long. Set HOOKRACE_CACHE to a shorter one.")
    (folder / "runc").write_bytes(content[:start] + search_path.ljust(end - start, b"\0") + content[end:])
    (folder / "runc").chmod(0o755)


def _containers_conf(prefix: Path, home: Path, runtime: Path, runc: Path) -> str:
    import resource  # here because Windows has none

    open_files = min(resource.getrlimit(resource.RLIMIT_NOFILE)[1], 1 << 20)
    limits = [f"nofile={open_files}:{open_files}"]
    return "".join(
        [
            _toml("containers", log_driver="k8s-file", pids_limit=-1, default_ulimits=limits),
            _toml("network", firewall_driver="none", network_config_dir=home / "networks"),
            _toml(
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
            _toml("engine.runtimes", runc=[runc]),
        ]
    )


def _toml(table: str, **values: object) -> str:
    lines = [f"{key} = {json.dumps(value, default=str, ensure_ascii=False)}\n" for key, value in values.items()]
    return f"[{table}]\n{''.join(lines)}"


def _write(path: Path, text: str) -> None:
    content = text.encode()
    if not path.is_file() or path.read_bytes() != content:
        path.parent.mkdir(parents=True, exist_ok=True)
        draft = path.with_name(f"{path.name}.{os.urandom(4).hex()}")
        draft.write_bytes(content)
        draft.rename(path)  # another run may be reading it
