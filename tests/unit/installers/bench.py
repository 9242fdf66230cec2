"""Runs installers on the fake API and the fake clock, with a kubectl and a Helm that run in this process."""

import json
import sys
from collections.abc import Callable
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from unit.samples import obj

from hookrace.cluster.api import APPLY_PATCH, RequestRefused, UnknownKind
from hookrace.core import clock, events
from hookrace.core.kube import ObjectRef, describe, group_of, name_of
from hookrace.installers.apply_status import ApplyStatus
from hookrace.installers.base import installer_for
from hookrace.installers.batches import Batch
from hookrace.installers.context import InstallContext
from hookrace.installers.helm.rendering import HelmOptions
from hookrace.installers.job_failures import JobContainer, JobFailures
from hookrace.installers.release_spec import ReleaseSpec
from hookrace.installers.steps import POLL_SECONDS, YieldReason
from hookrace.installers.webhook_servers import ServerWorkload, WebhookServers
from hookrace.machine import shell
from hookrace.manifests.manifest import Document, Origin

NAMESPACE = "guard"
TIMEOUT = 120
ROLLED_OUT = {"observedGeneration": 99, "replicas": 1, "updatedReplicas": 1, "readyReplicas": 1, "availableReplicas": 1}


def annotated(original, annotations):
    return original | {"metadata": original["metadata"] | {"annotations": annotations}}


def config_map(name, annotations=None, **fields):
    made = obj("v1", "ConfigMap", name, NAMESPACE, **fields)
    return annotated(made, annotations) if annotations else made


def documents_of(*objects, tool=None, **origin):
    """Return a document for each object that is not a document already. The nth is at line n."""
    if tool:
        origin["deploy_tool"] = tool
    return [
        item
        if isinstance(item, Document)
        else Document(item, "install.yaml", line, origin=Origin(**origin), uncleaned_object=item)
        for line, item in enumerate(objects, 1)
    ]


def pod_created(owner, **fields):
    return events.PodCreated(owner=owner, component="", account="", mutated=False, missing=None, **fields)


@dataclass
class FakeProcess:
    """A process that ends at a time on the fake clock."""

    stdout: str = ""
    stderr: str = ""
    ends_at: float = float("-inf")

    def wait(self, seconds=0.2):
        if clock.monotonic() >= self.ends_at:
            return True
        clock.sleep(seconds)
        return False

    def output(self, *, with_errors=False):
        if self.stderr:
            raise shell.Failed("the command failed", self.stderr, self.stdout)
        return self.stdout


@dataclass
class HelmRun:
    """What one `helm install`, `upgrade`, `rollback` or `uninstall` does."""

    stderr: str = ""
    seconds: float = 0
    action: Callable[[], object] | None = None


@dataclass
class ToolCall:
    """One run of kubectl or Helm."""

    arguments: list[str]
    objects: list[str]  # for kubectl, each as Kind/name
    chart_files: dict[str, str]  # for Helm
    at: float  # seconds on the fake clock

    @property
    def verb(self):
        return self.arguments[0]


class Bench:
    def __init__(self, rig):
        self.rig, self.server, self.clock, self.recorder = rig, rig.server, rig.clock, rig.recorder
        self.kubectl_calls: list[ToolCall] = []
        self.helm_calls: list[ToolCall] = []
        self.helm_runs: list[HelmRun] = []  # The next runs. Any run after these succeeds at once.
        self.helm_version = "v4.0.0"
        self.stored_manifest = ""
        self.apply_methods: list[str] = []  # "ssa" or "csa" for each revision that Helm has stored
        self.context = None
        rig.record_namespaces(NAMESPACE)
        pod_request = {"result": "admitted", "verb": "create", "resource": "pods", "namespace": NAMESPACE}
        self.server.after("apply", "Deployment", lambda _: self.recorder.add(events.Admission(**pod_request)))

    def add(self, *objects):
        """Put objects on the cluster through the API, which fills in the defaults of a webhook."""
        for item in objects:
            self.server.api.create(item)

    def installer(self, tool, *objects, **release):
        """Return the tool's installer for the objects. Each Deployment is a webhook server."""
        documents = documents_of(*objects, tool=tool)
        release.setdefault("helm", HelmOptions(binary=sys.executable))
        batch = Batch(tool, documents, ReleaseSpec(namespace=NAMESPACE, **release))
        return installer_for(batch, self.context_for(documents))

    def context_for(self, documents):
        rig = self.rig
        workloads = [document.obj for document in documents if document.ref.kind == "Deployment"]
        servers = [ServerWorkload(workload, workload["spec"]["selector"]) for workload in workloads]
        jobs = [JobContainer(document, "main") for document in documents if document.ref.kind == "Job"]
        self.context = InstallContext(
            rig.connection,
            rig.scope,
            rig.recorder,
            rig.waiter,
            rig.writer,
            rig.object_waits,
            rig.retry_queue,
            ApplyStatus(documents, map(ObjectRef.of, workloads), rig.recorder),
            WebhookServers(rig.recorder, rig.waiter, servers),
            JobFailures(rig.recorder, jobs),
        )
        return self.context

    def install(self, installer):
        """Run an install and its queued retries to the end, and return what the install yielded."""
        progress = []
        for step in installer.install(TIMEOUT):
            progress.append(step)
            if step is YieldReason.WAITING:
                self.clock.advance(POLL_SECONDS)
        self.rig.retry_queue.wait_until_written(TIMEOUT)
        return progress

    def events(self, model):
        return self.recorder.events(model)

    def kubectl_runs(self, verb="apply"):
        """Return the objects of each run of kubectl with that verb, without dry runs."""
        calls = [call for call in self.kubectl_calls if call.verb == verb]
        return [call.objects for call in calls if "--dry-run=server" not in call.arguments]

    def record_exits(self, job, output, *exit_codes):
        """Record that a pod of the Job ran its container `main` once for each exit code."""
        pod = obj("v1", "Pod", f"{name_of(job)}-0", NAMESPACE)
        self.recorder.add(pod_created(describe(job), **events.about(pod)))
        for code in exit_codes:
            self.recorder.add(
                events.ContainerExited(
                    container="main", exit_code=code, reason="", log=[output], bad=bool(code), **events.about(pod)
                )
            )

    @contextmanager
    def start_process(self, command, **options):
        program, *arguments = map(str, command)
        yield self._kubectl(arguments) if program == "kubectl" else self._helm(arguments)

    def _kubectl(self, arguments):
        files = sorted(Path(arguments[-1]).iterdir())
        objects = [json.loads(file.read_text()) for file in files]
        self.kubectl_calls.append(ToolCall(arguments, list(map(describe, objects)), {}, self.clock.elapsed))
        process = FakeProcess()
        for file, item in zip(files, objects, strict=True):
            try:
                self._send(arguments, item)
            except UnknownKind:
                process.stderr += f'error: unable to recognize "{file}": no matches for kind "{item["kind"]}"\n'
            except RequestRefused as refusal:
                process.stderr += f'Error from server (Failure): error when creating "{file}": {refusal.message}\n'
            else:
                process.stdout += f"{item['kind'].lower()}.{group_of(item)}".rstrip(".") + f"/{name_of(item)}\n"
        return process

    def _send(self, arguments, item):
        api = self.server.api
        if arguments[0] == "delete":
            api.delete(item)
        elif "--dry-run=server" in arguments:
            headers = {"Content-Type": APPLY_PATCH}
            api.request(
                "PATCH", api.path(item), item, query={"dryRun": "All", "fieldManager": "kubectl"}, headers=headers
            )
        else:
            api.apply(item)

    def _helm_metadata(self, revision):
        if not self.apply_methods:
            return FakeProcess(stderr="Error: release: not found")
        return FakeProcess(json.dumps({"revision": revision, "applyMethod": self.apply_methods[revision - 1]}))

    def _helm(self, arguments):
        if arguments[0] == "version":
            return FakeProcess(self.helm_version)
        if arguments[:2] == ["get", "metadata"]:
            return self._helm_metadata(int(arguments[-2].removeprefix("--revision=")) or len(self.apply_methods))
        if arguments[0] == "get":
            return FakeProcess(self.stored_manifest, "" if self.stored_manifest else "Error: release: not found")
        chart = Path(arguments[2])
        files = [file for file in chart.rglob("*") if file.is_file()] if chart.is_dir() else []
        chart_files = {str(file.relative_to(chart)): file.read_text() for file in files}
        self.helm_calls.append(ToolCall(arguments, [], chart_files, self.clock.elapsed))
        run = self.helm_runs.pop(0) if self.helm_runs else HelmRun()
        if run.action:
            run.action()
        return FakeProcess(stderr=run.stderr, ends_at=clock.monotonic() + run.seconds)
