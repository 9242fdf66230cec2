"""A real image registry on loopback that requires a login."""

import base64
import json
import os
import re
import subprocess
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from e2e.machine import wait_for

from hookrace.machine import debian, engine

LOGIN = "tester:open-sesame"
_HTPASSWD = "tester:$2b$04$AgpT5TyVvQLRGCC7KVFJre99UUuBBhKZfkjzvX8q8JFDpXazvYB9.\n"


@dataclass(frozen=True)
class Registry:
    host: str
    logins: Path  # the config.json that `docker login` would write

    @property
    def logged_in(self):
        return {"DOCKER_CONFIG": str(self.logins.parent), "REGISTRY_AUTH_FILE": str(self.logins)}

    def push(self, archive, name):
        """Push an image archive, and return its name in the registry. The container engine keeps no copy."""
        runtime, target = engine.find(), f"{self.host}/{name}"
        loaded = runtime.run("load", "-q", "-i", archive).split()[-1]
        runtime.run("tag", loaded, target)
        if runtime.name == "podman":
            runtime.run("push", "--tls-verify=false", f"--authfile={self.logins}", target)
        else:
            runtime.run("--config", self.logins.parent, "push", target)
        runtime.run("rmi", loaded, target)
        return target

    def digest_of(self, repository, tag):
        return (
            self.logins.parent / f"data/docker/registry/v2/repositories/{repository}/_manifests/tags/{tag}/current/link"
        ).read_text()


def _registry_program(folder):
    if provided := os.environ.get("HOOKRACE_TEST_REGISTRY"):  # `make e2e-docker` cannot download anything.
        return provided
    program = folder / "registry"
    program.write_bytes(
        next(data for member, data in debian.files("registry", folder) if member.name.startswith("usr/bin/"))
    )
    program.chmod(0o755)
    return program


@contextmanager
def serve(folder):
    program, log = _registry_program(folder), folder / "log"
    (folder / "htpasswd").write_text(_HTPASSWD)
    settings = {
        "version": 0.1,
        "storage": {"filesystem": {"rootdirectory": str(folder / "data")}},
        "http": {"addr": "127.0.0.1:0"},
        "auth": {"htpasswd": {"realm": "test", "path": str(folder / "htpasswd")}},
    }
    (folder / "settings.json").write_text(json.dumps(settings))
    with log.open("wb") as output:
        process = subprocess.Popen([program, "serve", folder / "settings.json"], stdout=output, stderr=output)
    try:
        host = wait_for(lambda: re.search(r"listening on (127\.0\.0\.1:\d+)", log.read_text()), 60)[1]
        logins = folder / "config.json"
        logins.write_text(json.dumps({"auths": {host: {"auth": base64.b64encode(LOGIN.encode()).decode()}}}))
        yield Registry(host, logins)
    finally:
        process.terminate()
        process.wait()
