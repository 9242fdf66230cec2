"""Runs hookrace as a user would: in another process, outside the checkout, with a cache that starts empty."""

import json
import os
import re
import shutil
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path
from unittest import mock

from hookrace.machine import engine
from hookrace.report import store

GITHUB_ACTIONS_ENV = {
    "GITHUB_ACTIONS": "true",
    "GITHUB_STEP_SUMMARY": "step-summary.md",
    "GITHUB_OUTPUT": "step-output",
}
QUICK_SCENARIO = [
    "startup-matrix",
    *(f"--set={setting}" for setting in ("failure_policy=Fail", "ordering=verified", "startup_delay=0", "cert_lag=0")),
]
# The configuration is in force at once, and the server does not start before the deadline.
ENDLESS_SCENARIO = [
    "startup-matrix",
    *(f"--set={setting}" for setting in ("ordering=register-first", "startup_delay=600", "cert_lag=0")),
]


def wait_for(condition, seconds=300):
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < deadline, f"the condition was still false after {seconds} s"
        time.sleep(0.1)
    return found


class RunningCommand:
    """A process in its own folder, with its output in a log file."""

    def __init__(self, command, folder, env, stdin=None, close_stdout=False):
        self.folder, self.out, self._log = folder, folder / "hookrace-out", folder / "log"
        with self._log.open("wb") as log:
            streams = {
                "stdin": subprocess.PIPE,
                "stdout": subprocess.PIPE if close_stdout else log,
                "stderr": subprocess.STDOUT,
            }
            self.process = subprocess.Popen(command, cwd=folder, env=env, **streams)
        if close_stdout:
            self.process.stdout.close()
        self.process.stdin.write(stdin or b"")
        self.process.stdin.close()

    @property
    def output(self):
        return self._log.read_text()

    @property
    def result(self):
        return store.load(self.out)

    def wait_for_output(self, text):
        wait_for(lambda: text in self.output or self.process.poll() is not None)
        assert text in self.output
        return self

    def wait_for_first_node(self):
        """Return the name of the first node that boots. The command needs --verbose."""
        return wait_for(lambda: re.search(r"cluster (hookrace-\w+): done", self.output))[1] + "-control-plane"

    def expect_exit(self, status, seconds=400):
        assert self.process.wait(seconds) == status, self.output
        assert "Traceback" not in self.output
        return self


class Machine:
    """Starts hookrace processes that share one cache, and inspects the clusters that they leave."""

    def __init__(self, folder, cache=None):
        self.folder, self.cache, self._runs = folder, cache or folder / "cache", []
        inherited = {key: value for key, value in os.environ.items() if not key.startswith(("GITHUB_", "PYTEST_"))}
        self.env = inherited | {"HOOKRACE_CACHE": str(self.cache)}

    def start(self, *command, env=None, **options):
        folder = self.folder / f"run-{len(self._runs)}"
        folder.mkdir(exist_ok=True)
        self._runs.append(
            RunningCommand([sys.executable, *map(str, command)], folder, self.env | (env or {}), **options)
        )
        return self._runs[-1]

    def hookrace(self, *arguments, **options):
        return self.start("-m", "hookrace", *arguments, **options)

    @contextmanager
    def engine(self):
        with mock.patch.dict(os.environ, self.env):
            yield engine.find()

    def clusters(self):
        return sorted(path.name for path in self.cache.glob("clusters/*"))

    def leftovers_of(self, cluster):
        """Return the names of a cluster's containers, network and record, as far as they still exist."""
        with self.engine() as runtime:
            networks = runtime.run("network", "ls", "--format", "{{.Name}}").split()
            return [*runtime.containers_of(cluster), *(name for name in networks + self.clusters() if name == cluster)]

    def ensure_kept_cluster(self):
        """Return the name of the kept cluster, and create that cluster if there is none."""
        records = [json.loads(path.read_text()) for path in self.cache.glob("clusters/*/record.json")]
        if not any(record["kept"] for record in records):
            self.hookrace("up").expect_exit(0)
            return self.ensure_kept_cluster()
        return next(record["name"] for record in records if record["kept"])

    def objects(self, kinds, selector="hookrace.dev/run"):
        """Return the metadata of the objects that runs have created on the kept cluster."""
        node = f"{self.ensure_kept_cluster()}-control-plane"
        with self.engine() as runtime:
            found = json.loads(runtime.execute(node, f"kubectl get {kinds} -A -l '{selector}' -o json"))["items"]
        return [obj["metadata"] for obj in found]

    def live_names(self, kinds):
        """Return the names of those objects that are not terminating."""
        return [metadata["name"] for metadata in self.objects(kinds) if "deletionTimestamp" not in metadata]

    def stop_runs(self):
        for run in self._runs:
            run.process.terminate()
        for run in self._runs:
            run.process.wait(60)

    def dispose(self):
        self.stop_runs()
        self.hookrace("down").expect_exit(0)
        shutil.rmtree(Path(self.cache), ignore_errors=True)
