"""Chooses and runs the container engine: Docker, the user's Podman, or hookrace's own Podman from the cache."""

import json
import os
import random
import re
import shutil
import subprocess
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, Literal

from hookrace.core.errors import InputError, MachineError
from hookrace.core.kube import dig
from hookrace.machine import pins, private_podman, shell
from hookrace.machine.windows import refuse_native_windows

ENGINES = ("docker", "podman", "private")  # "private" is hookrace's own Podman (see private_podman.py).
_KIND_LABEL = "io.x-k8s.kind.cluster"
_LOOPBACK_REGISTRY = re.compile(r"(localhost|127\.0\.0\.1)(:\d+)?/")


def normalize_image_ref(image: str) -> str:
    """Return the image reference with either a tag or a digest, but not both.

    Podman refuses a reference with both. Given neither, `docker save` saves every tag of the repository.
    """
    if "@" in image:
        return re.sub(r":[\w.-]+@", "@", image)
    return image if ":" in image.rpartition("/")[2] else f"{image}:latest"


@dataclass(frozen=True)
class Engine:
    """The command line of a container engine."""

    choice: str  # one of ENGINES
    program: Path
    env: Mapping[str, str] = field(repr=False)
    _container_ids: dict[str, str] = field(default_factory=dict, repr=False, compare=False)

    @property
    def name(self) -> str:
        return "docker" if self.choice == "docker" else "podman"

    def run(
        self, *args: str | Path, stdin: bytes | Path | None = None, timeout: float = 120, interruptible: bool = True
    ) -> str:
        """Run the engine with these arguments, and return its output."""
        return shell.run([self.program, *args], env=self.env, stdin=stdin, timeout=timeout, interruptible=interruptible)

    def execute(self, container: str, script: str, stdin: bytes | Path | None = None, timeout: float = 120) -> str:
        """Run a shell script in a container, and return its output."""
        command: shell.CommandLine = [*self._exec_command(container), "sh", "-ec", script]
        return shell.run(command, env=self.env, stdin=stdin, timeout=timeout)

    def stream(self, container: str, script: str) -> subprocess.Popen[bytes]:
        """Start a shell script in a container, with pipes to it. The caller must end it with `shell.end`."""
        return shell.start([*self._exec_command(container), "sh", "-c", script], self.env)

    @cached_property
    def runc(self) -> Path | None:
        """The runc of hookrace's own Podman, or None. `runc exec` is six times as fast as `podman exec`."""
        return private_podman.runc(private_podman.packages()) if self.choice == "private" else None

    @property
    def runc_exec(self) -> list[str]:
        """The command that runs `runc exec` with its further arguments. It is empty if the engine has no `runc`."""
        return ["sh", str(Path(__file__).with_name("runc_exec.sh")), str(self.runc)] if self.runc else []

    @property
    def info_cache(self) -> Path | None:
        """The folder that caches the output of `podman info` until the next reboot, or None.

        Only hookrace's own Podman has this cache, because the user may reconfigure their own engine at any time.
        """
        return private_podman.state_folder() if self.choice == "private" else None

    def _exec_command(self, container: str) -> shell.CommandLine:
        if not self.runc:
            return [self.program, "exec", "-i", container]
        if container not in self._container_ids:
            self._container_ids[container] = self.run("container", "inspect", "-f", "{{.Id}}", container).strip()
        return [*self.runc_exec, self._container_ids[container]]

    def inspect_image(self, image: str) -> dict[str, Any] | None:
        """Return the engine's description of an image, or None if it does not have the image."""
        try:
            description: dict[str, Any] = json.loads(self.run("image", "inspect", image))[0]
        except MachineError:
            return None
        return description

    def unpacked_image_folder(self, image: str) -> Path | None:
        """Return the folder in which hookrace's own Podman unpacked a single-layer image, or None for other engines."""
        if self.choice != "private":
            return None
        folder = dig(self.inspect_image(image), "GraphDriver", "Data", "UpperDir")
        return Path(folder) if folder else None

    def discard_damaged_image(self, image: str) -> None:
        """Remove an image from hookrace's own Podman so that it can be rebuilt.

        Reset the storage if that is damaged.
        """
        if self.choice == "private":
            try:
                self.run("ps", "-a")
                self.run("images")
                self.run("rmi", "--ignore", image)
            except MachineError as error:
                private_podman.replace_damaged_storage(error)

    def pull(self, image: str) -> None:
        """Pull an image, with the user's own registry logins."""
        options = []
        if self.name == "podman":
            if _LOOPBACK_REGISTRY.match(image):  # Docker also skips TLS verification for a registry on localhost.
                options.append("--tls-verify=false")
            if self.choice == "private" and (logins := private_podman.users_registry_auth_file()):
                options.append(f"--authfile={logins}")
            # With this prefix, Podman resolves a short image name as Docker does.
            image = f"docker://{normalize_image_ref(image)}"
        self.run("pull", *options, image, timeout=900)

    def address_of(self, container: str) -> str:
        return self.run("inspect", "-f", "{{range .NetworkSettings.Networks}}{{.IPAddress}}{{end}}", container).strip()

    def state_of(self, container: str) -> Literal["running", "paused", "gone"]:
        try:
            state = self.run(
                "container", "inspect", "-f", "{{.State.Status}}", container, timeout=10, interruptible=False
            )
        except MachineError as error:
            if "no such container" in str(error).lower():
                return "gone"
            raise
        if state.strip() == "running":
            return "running"
        if state.strip() == "paused":
            return "paused"
        return "gone"

    def logs(self, container: str, timeout: float = 20) -> str:
        command: shell.CommandLine = [self.program, "logs", "--tail", "200", container]
        return shell.run(command, env=self.env, timeout=timeout, with_errors=True)

    @cached_property
    def podman_mode(self) -> Literal["rootful", "rootless", "remote"] | None:
        """How Podman runs, or None for Docker. A Podman machine, as on macOS, is remote."""
        if self.choice == "docker":
            return None
        if self.choice == "private":
            return "rootful"
        host = json.loads(self.run("info", "--format", "json"))["host"]
        if host.get("serviceIsRemote"):
            return "remote"
        if dig(host, "security", "rootless"):
            return "rootless"
        return "rootful"

    def create_network(self, name: str) -> None:
        """Create a cluster's own network, as isolated as possible but still reachable from the host."""
        if self.name == "docker":
            # --internal cannot be used: Docker publishes no ports of such a network, and Docker Desktop can reach a
            # node only through a published port.
            options = ["--opt", "com.docker.network.bridge.enable_ip_masquerade=false"]
        elif self.podman_mode == "remote":
            # The host cannot reach an internal network inside a Podman machine, so only the nodes' firewall rules
            # isolate the cluster.
            options = []
        else:
            options = ["--internal"]
        if self.choice == "private":
            # Choose a random subnet, because hookrace's Podman instances in different cache folders cannot see which
            # subnets the other instances use.
            subnet = f"10.{random.SystemRandom().randrange(200, 240)}.{random.SystemRandom().randrange(256)}"
            options += ["--subnet", f"{subnet}.0/24", "--interface-name", f"hr-{name[-8:]}"]
            # Disable Podman's DNS server: the isolated nodes cannot reach it, and it would keep running after they are
            # removed. Without DNS, the bridge gets an IP address only if --gateway is given.
            options += ["--disable-dns", "--gateway", f"{subnet}.1"]
        self.run("network", "create", *options, name, interruptible=False)

    def containers_of(self, cluster: str) -> list[str]:
        label = f"label={_KIND_LABEL}={cluster}"
        return self.run("ps", "-a", "--filter", label, "--format", "{{.Names}}", interruptible=False).split()

    def remove_cluster(self, cluster: str, nodes: list[str]) -> None:
        """Kill and remove a cluster's nodes.

        `kind delete` would wait ten seconds for an unnecessary graceful shutdown.
        """
        no_grace_period = ["-t", "0"] if self.name == "podman" else []
        if containers := self.containers_of(cluster):
            self.run("rm", "-f", "-v", *no_grace_period, *containers, interruptible=False)
        if self.name == "podman":
            for node in nodes:  # kind labels each node's /var volume with the node's name
                if volumes := self.run("volume", "ls", "-q", "--filter", f"label={node}", interruptible=False).split():
                    self.run("volume", "rm", "-f", *volumes, interruptible=False)
        with suppress(MachineError):  # The network may never have been created.
            self.run("network", "rm", cluster, interruptible=False)


def choose() -> tuple[str | None, list[str]]:
    """Return the first engine that works, or None, and the reason why each earlier engine was skipped.

    This function downloads nothing.
    """
    refuse_native_windows()
    wanted = os.environ.get("HOOKRACE_ENGINE")
    if wanted and wanted not in ENGINES:
        raise InputError(f"HOOKRACE_ENGINE={wanted} is not an engine. Accepted: {', '.join(ENGINES)}.")
    skip_reasons: list[str] = []
    for choice in filter(is_allowed, ENGINES):
        reason = _why_unusable(choice)
        if reason is None:
            return choice, skip_reasons
        skip_reasons.append(reason)
    return None, skip_reasons


def is_allowed(choice: str) -> bool:
    """Return False if HOOKRACE_ENGINE asks for another engine."""
    return os.environ.get("HOOKRACE_ENGINE", "") in ("", choice)


def find() -> Engine:
    """Return the first engine that works here, or raise MachineError."""
    choice, skip_reasons = choose()
    if choice is None:
        raise MachineError(
            f"no container engine works here: {'; '.join(skip_reasons)}. "
            "Install Docker or Podman, start it, and check that `docker info` or `podman info` works for your user."
        )
    return named(choice)


def named(choice: str) -> Engine:
    """Return the Engine for one of ENGINES. hookrace's own Podman is downloaded if it is not in the cache."""
    if choice == "private":
        return Engine(choice, *private_podman.prepare())
    return Engine(choice, Path(shutil.which(choice) or choice), dict(os.environ))


def _why_unusable(choice: str) -> str | None:
    if choice == "private":
        return (
            None
            if pins.supports_this_machine() and os.geteuid() == 0
            else "hookrace's own Podman needs root on x86-64 Linux"
        )
    if shutil.which(choice) is None:
        return f"{choice} is not installed"
    try:
        # The podman-docker package installs a `docker` that kind cannot use as Docker.
        if choice == "docker" and "podman" in shell.run([choice, "--version"]).lower():
            return "docker is Podman under another name"
        shell.run([choice, "ps", "-q"], timeout=20)
    except MachineError:
        return f"{choice} is installed, but `{choice} ps` fails"
    return None
