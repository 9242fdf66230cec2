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

GITHUB = {"GITHUB_ACTIONS": "true", "GITHUB_STEP_SUMMARY": "step-summary.md", "GITHUB_OUTPUT": "step-output"}
QUICK = [
    "startup-matrix",
    *(f"--set={each}" for each in ("failure_policy=Fail", "ordering=verified", "startup_delay=0", "cert_lag=0")),
]
# In force at once, and then nothing happens for two minutes.
ENDLESS = [
    "startup-matrix",
    *(f"--set={each}" for each in ("ordering=register-first", "startup_delay=600", "cert_lag=0")),
]


def wait_for(condition, seconds=300):
    give_up = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < give_up, "waited in vain"
        time.sleep(0.1)
    return found


class Run:
    def __init__(self, command, folder, env, stdin=None, unread=False):
        self.folder, self.out, self._log = folder, folder / "hookrace-out", folder / "log"
        with self._log.open("wb") as log:
            streams = {
                "stdin": subprocess.PIPE,
                "stdout": subprocess.PIPE if unread else log,
                "stderr": subprocess.STDOUT,
            }
            self.process = subprocess.Popen(command, cwd=folder, env=env, **streams)
        if unread:
            self.process.stdout.close()
        self.process.stdin.write(stdin or b"")
        self.process.stdin.close()

    @property
    def output(self):
        return self._log.read_text()

    @property
    def result(self):
        return store.load(self.out)

    def until_it_says(self, text):
        wait_for(lambda: text in self.output or self.process.poll() is not None)
        assert text in self.output
        return self

    def first_node(self):
        """Its name, once a run with --verbose has booted it."""
        return wait_for(lambda: re.search(r"cluster (hookrace-\w+): done", self.output))[1] + "-control-plane"

    def ends_with(self, status, seconds=400):
        assert self.process.wait(seconds) == status, self.output
        assert "Traceback" not in self.output
        return self


class Machine:
    def __init__(self, folder, cache=None):
        self.folder, self.cache, self._runs = folder, cache or folder / "cache", []
        inherited = {key: value for key, value in os.environ.items() if not key.startswith(("GITHUB_", "PYTEST_"))}
        self.env = inherited | {"HOOKRACE_CACHE": str(self.cache)}

    def start(self, *command, env=None, **options):
        folder = self.folder / f"run-{len(self._runs)}"
        folder.mkdir(exist_ok=True)
        self._runs.append(Run([sys.executable, *map(str, command)], folder, self.env | (env or {}), **options))
        return self._runs[-1]

    def hookrace(self, *arguments, **options):
        return self.start("-m", "hookrace", *arguments, **options)

    @contextmanager
    def engine(self):
        with mock.patch.dict(os.environ, self.env):
            yield engine.find()

    def clusters(self):
        return sorted(path.name for path in self.cache.glob("clusters/*"))

    def traces_of(self, cluster):
        """Its containers, its network and its record."""
        with self.engine() as runtime:
            networks = runtime.run("network", "ls", "--format", "{{.Name}}").split()
            return [*runtime.containers_of(cluster), *(each for each in networks + self.clusters() if each == cluster)]

    def kept(self):
        """The name of the kept cluster, which is made if there is none."""
        records = [json.loads(path.read_text()) for path in self.cache.glob("clusters/*/record.json")]
        if not any(each["kept"] for each in records):
            self.hookrace("up").ends_with(0)
            return self.kept()
        return next(each["name"] for each in records if each["kept"])

    def objects(self, kinds, selector="hookrace.dev/run"):
        """The metadata of what runs have put on the kept cluster."""
        node = f"{self.kept()}-control-plane"
        with self.engine() as runtime:
            found = json.loads(runtime.execute(node, f"kubectl get {kinds} -A -l '{selector}' -o json"))["items"]
        return [each["metadata"] for each in found]

    def live(self, kinds):
        """The names of those that have not been deleted yet."""
        return [each["name"] for each in self.objects(kinds) if "deletionTimestamp" not in each]

    def stop_runs(self):
        for run in self._runs:
            run.process.terminate()
        for run in self._runs:
            run.process.wait(60)

    def dispose(self):
        self.stop_runs()
        self.hookrace("down").ends_with(0)
        shutil.rmtree(Path(self.cache), ignore_errors=True)
