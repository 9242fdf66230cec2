"""The container engine: Docker, the user's Podman, or a private Podman from the cache."""

import json
import os
import random
import re
import shutil
import subprocess
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any, Literal

from hookrace.core.errors import InputError, MachineError
from hookrace.core.kube import dig
from hookrace.machine import pins, platforms, private_podman, shell

ENGINES = ("docker", "podman", "private")
_KIND_LABEL = "io.x-k8s.kind.cluster"
_ON_LOOPBACK = re.compile(r"(localhost|127\.0\.0\.1)(:\d+)?/")


def one_image(image: str) -> str:
    """With a tag or a digest. Podman refuses both, and with neither `docker save` takes every tag that it has."""
    if "@" in image:
        return re.sub(r":[\w.-]+@", "@", image)
    return image if ":" in image.rpartition("/")[2] else f"{image}:latest"


@dataclass(frozen=True)
class Engine:
    choice: str
    program: Path
    env: Mapping[str, str] = field(repr=False)
    _ids: dict[str, str] = field(default_factory=dict, repr=False, compare=False)  # of containers, by name

    @property
    def name(self) -> str:
        return "docker" if self.choice == "docker" else "podman"

    def run(
        self, *args: str | Path, stdin: bytes | Path | None = None, timeout: float = 120, stoppable: bool = True
    ) -> str:
        return shell.run([self.program, *args], env=self.env, stdin=stdin, timeout=timeout, stoppable=stoppable)

    def execute(self, container: str, script: str, stdin: bytes | Path | None = None, timeout: float = 120) -> str:
        return shell.run([*self._entering(container), "sh", "-ec", script], env=self.env, stdin=stdin, timeout=timeout)

    def stream(self, container: str, script: str) -> subprocess.Popen[bytes]:
        return shell.start([*self._entering(container), "sh", "-c", script], self.env)

    @cached_property
    def runtime(self) -> Path | None:
        """The private Podman's runc, which enters a container in a sixth of the time that Podman takes."""
        return private_podman.runc(private_podman.packages()) if self.choice == "private" else None

    @property
    def until_a_reboot(self) -> Path | None:
        """A folder for what the private Podman says of itself. The user may set up their own engine anew."""
        return private_podman.state_folder() if self.choice == "private" else None

    def _entering(self, container: str) -> shell.Command:
        if not self.runtime:
            return [self.program, "exec", "-i", container]
        if container not in self._ids:
            self._ids[container] = self.run("container", "inspect", "-f", "{{.Id}}", container).strip()
        return [self.runtime, "exec", self._ids[container]]

    def inspect_image(self, image: str) -> dict[str, Any] | None:
        try:
            found: dict[str, Any] = json.loads(self.run("image", "inspect", image))[0]
        except MachineError:
            return None
        return found

    def private_files(self, image: str) -> Path | None:
        """Where the private engine has unpacked an image of one layer."""
        folder = self.choice == "private" and dig(self.inspect_image(image), "GraphDriver", "Data", "UpperDir")
        return Path(folder) if folder else None

    def discard_damaged(self, image: str) -> None:
        """Make way for a new copy of an image, if the private engine has a broken one or is broken itself."""
        if self.choice == "private":
            try:
                self.run("ps", "-a")
                self.run("images")
                self.run("rmi", "--ignore", image)
            except MachineError as error:
                private_podman.start_afresh(error)

    def pull(self, image: str) -> None:
        """With the user's own logins."""
        options = []
        if self.name == "podman":
            if _ON_LOOPBACK.match(image):  # Docker trusts these too
                options.append("--tls-verify=false")
            if self.choice == "private" and (logins := private_podman.users_logins()):
                options.append(f"--authfile={logins}")
            image = f"docker://{one_image(image)}"  # so that it completes a short name as Docker does
        self.run("pull", *options, image, timeout=900)

    def address_of(self, container: str) -> str:
        return self.run("inspect", "-f", "{{range .NetworkSettings.Networks}}{{.IPAddress}}{{end}}", container).strip()

    def state_of(self, container: str) -> Literal["running", "paused", "gone"]:
        try:
            state = self.run("container", "inspect", "-f", "{{.State.Status}}", container, timeout=10, stoppable=False)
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
        command: shell.Command = [self.program, "logs", "--tail", "200", container]
        return shell.run(command, env=self.env, timeout=timeout, with_errors=True)

    @cached_property
    def podman_mode(self) -> Literal["rootful", "rootless", "remote"] | None:
        """A Podman machine, as on macOS, is remote. None for Docker."""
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
        if self.name == "docker":
            # Docker publishes no port of an --internal network, and Docker Desktop has no other way in.
            options = ["--opt", "com.docker.network.bridge.enable_ip_masquerade=false"]
        elif self.podman_mode == "remote":
            # Nothing leads from here into a Podman machine's internal network, so the seal alone keeps traffic in.
            options = []
        else:
            options = ["--internal"]
        if self.choice == "private":
            # Private Podmans with different caches cannot see each other's networks.
            subnet = f"10.{random.SystemRandom().randrange(200, 240)}.{random.SystemRandom().randrange(256)}"
            options += ["--subnet", f"{subnet}.0/24", "--interface-name", f"hr-{name[-8:]}"]
            # Sealed nodes cannot ask its DNS server, which would outlive them. Without one, the bridge must be told
            # to take an address.
            options += ["--disable-dns", "--gateway", f"{subnet}.1"]
        self.run("network", "create", *options, name, stoppable=False)

    def kind_env(self, network: str) -> dict[str, str]:
        # A sealed node has no use for a proxy, and kind would copy these into it.
        env = shell.without_proxies(self.env)
        env.pop("KUBECONFIG", None)
        return env | {
            "KIND_EXPERIMENTAL_PROVIDER": self.name,
            f"KIND_EXPERIMENTAL_{self.name.upper()}_NETWORK": network,
        }

    def containers_of(self, cluster: str) -> list[str]:
        label = f"label={_KIND_LABEL}={cluster}"
        return self.run("ps", "-a", "--filter", label, "--format", "{{.Names}}", stoppable=False).split()

    def remove_cluster(self, cluster: str, nodes: list[str]) -> None:
        """Kill the nodes outright. `kind delete` waits ten seconds for a shutdown that saves nothing."""
        at_once = ["-t", "0"] if self.name == "podman" else []
        if containers := self.containers_of(cluster):
            maker = self
            if self.choice == "private" and private_podman.is_from_older_version(cluster):
                maker = replace(self, program=private_podman.packages() / "bin/podman")
            maker.run("rm", "-f", "-v", *at_once, *containers, stoppable=False)
        if self.name == "podman":
            for node in nodes:  # kind labels each node's /var volume with the node's name
                if volumes := self.run("volume", "ls", "-q", "--filter", f"label={node}", stoppable=False).split():
                    self.run("volume", "rm", "-f", *volumes, stoppable=False)
        with suppress(MachineError):  # it may never have been made
            self.run("network", "rm", cluster, stoppable=False)


def choose() -> tuple[str | None, list[str]]:
    """The engine to use, if any, and why each one before it was passed over. Fetches nothing."""
    platforms.refuse_windows()
    wanted = os.environ.get("HOOKRACE_ENGINE")
    if wanted and wanted not in ENGINES:
        raise InputError(f"HOOKRACE_ENGINE={wanted} is not an engine. Accepted: {', '.join(ENGINES)}.")
    passed_over: list[str] = []
    for choice in [wanted] if wanted else ENGINES:
        if (obstacle := _obstacle(choice)) is None:
            return choice, passed_over
        passed_over.append(obstacle)
    return None, passed_over


def is_allowed(choice: str) -> bool:
    return os.environ.get("HOOKRACE_ENGINE", "") in ("", choice)


def find() -> Engine:
    choice, passed_over = choose()
    if choice is None:
        raise MachineError(
            f"no container engine works here: {'; '.join(passed_over)}. "
            "Install Docker or Podman, start it, and check that `docker info` or `podman info` works for your user."
        )
    return named(choice)


def named(choice: str) -> Engine:
    if choice == "private":
        return Engine(choice, *private_podman.prepare())
    return Engine(choice, Path(shutil.which(choice) or choice), dict(os.environ))


def _obstacle(choice: str) -> str | None:
    if choice == "private":
        return None if pins.run_here() and os.geteuid() == 0 else "the private Podman needs root on x86-64 Linux"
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
