"""One Helm release on the test cluster: its name, its chart, and the Helm commands that act on it."""

import json
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from hookrace.core import clock, events
from hookrace.core.kube import Object, annotations_of, labels_of, name_of
from hookrace.installers.apply_errors import NO_REASON, ApplyError, likeliest_index
from hookrace.installers.batches import Batch
from hookrace.installers.context import InstallContext
from hookrace.installers.helm.complete_chart import complete_chart
from hookrace.installers.helm.failures import HelmFailure
from hookrace.installers.helm.rendering import DEFAULT_RELEASE
from hookrace.installers.helm.wrapper_charts import write_chart_of_objects, write_chart_of_text
from hookrace.installers.steps import Steps
from hookrace.installers.tool_process import failure_of, running_tool
from hookrace.machine import helm_binary, scratch, shell

# How long a hook's pod must have been refused before the hook counts as stuck. The Job controller retries the creation
# after about 1, 2, 5, 10 and 20 s.
_REFUSED_HOOK_POD_SECONDS = 25
# A hook counts as stuck once one of its containers has failed this many times in a row.
_FAILING_HOOK_EXITS = 3
# Helm's --timeout applies to each hook separately, so a whole run may take several times as long.
_TIMEOUTS_PER_RUN = 4
# Helm allows 53 characters in a release name. This leaves room for a suffix such as "x2".
_MAX_NAME_STEM = 48


class StoredRevision(NamedTuple):
    """One revision in Helm's history of a release."""

    number: int
    is_server_side: bool  # Helm applied the revision server-side


class HelmRelease:
    """Runs the real Helm for one batch."""

    def __init__(self, batch: Batch, context: InstallContext) -> None:
        self._batch = batch
        self._context = context
        name = batch.release.helm.release_name or DEFAULT_RELEASE
        # If the paths contain several charts, each chart needs its own Helm release name.
        self.name = f"{name[:_MAX_NAME_STEM]}x{batch.chart_index + 1}" if batch.chart_index else name
        self.namespace = batch.release.namespace if context.scope.has_cluster_to_itself else context.scope.namespace

    @property
    def binary(self) -> Path:
        return Path(helm_binary.find(self._batch.release.helm.binary))

    def with_ownership(self, obj: Object) -> Object:
        """Return a copy with the label and annotations by which Helm recognizes an object of this release."""
        owner = {"meta.helm.sh/release-name": self.name, "meta.helm.sh/release-namespace": self.namespace}
        metadata = obj["metadata"] | {
            "labels": labels_of(obj) | {"app.kubernetes.io/managed-by": "Helm"},
            "annotations": annotations_of(obj) | owner,
        }
        return obj | {"metadata": metadata}

    @contextmanager
    def chart_arguments(self, *, already_rendered: bool = False) -> Iterator[list[str]]:
        """Yield the chart's path and the flags for the user's values.

        If `already_rendered` is set, or if the documents differ from what the user's chart renders, yield the path of a
        temporary chart that contains the documents (see wrapper_charts.py).
        """
        documents = self._batch.documents
        # `prepare_install_object` also registers each object for cleanup and redaction, so it must be called even when
        # Helm installs the user's own chart.
        objects = [self._context.writer.prepare_install_object(document.obj) for document in documents]
        chart = self._batch.chart
        with scratch.folder() as folder:
            if chart and not already_rendered:
                options = self._batch.release.helm
                yield [str(complete_chart(chart, options, folder).path), *options.value_flags()]
            else:
                write_chart_of_objects(folder, documents, objects)
                yield [str(folder)]

    @contextmanager
    def stored_chart_arguments(self, *, already_rendered: bool = False) -> Iterator[list[str]]:
        """Yield the path of a temporary chart that contains the manifests that Helm stored for this release.

        If Helm stored no manifests, yield the same arguments as `chart_arguments`.
        """
        if rendered := self._stored_manifests():
            with scratch.folder() as folder:
                write_chart_of_text(folder, rendered)
                yield [str(folder)]
        else:
            with self.chart_arguments(already_rendered=already_rendered) as arguments:
                yield arguments

    def run(
        self, verb: str, arguments: Sequence[str], timeout: float, watcher: "RunWatcher"
    ) -> Steps[HelmFailure | None]:
        """Run `helm VERB NAME ARGUMENTS`, and return None if it succeeded."""
        context = self._context
        event_count_before = len(context.recorder.recorded_events)
        context.recorder.add(events.Action(text=f"helm {verb} {self.name}"))
        command = [str(self.binary), verb, self.name, *arguments]
        command += [f"--namespace={self.namespace}", f"--timeout={timeout:.0f}s"]
        with running_tool(context, command, _TIMEOUTS_PER_RUN * timeout) as process:
            while not process.wait():
                context.waiter.raise_if_stopped_or_failed()
                yield from watcher.poll()
                if stuck_hook := self._find_stuck_hook(event_count_before):
                    return stuck_hook
            failure = failure_of(context, process)
        return HelmFailure.parse(failure.errors or NO_REASON, self._batch.documents) if failure else None

    def stored_revision(self, number: int = 0) -> StoredRevision | None:
        """Return the revision with this number, by default the last, or None if Helm has stored no such revision."""
        output = self._get("metadata", f"--revision={number}", "--output=json")
        if not output:
            return None
        metadata = json.loads(output)
        return StoredRevision(metadata["revision"], is_server_side=metadata.get("applyMethod") == "ssa")

    def _find_stuck_hook(self, event_count_before: int) -> HelmFailure | None:
        """Return a failure if Helm is waiting for a hook that will never complete."""
        recorder = self._context.recorder
        if job_error := self._context.job_failures.find_failing(_FAILING_HOOK_EXITS):
            job = job_error.document.obj
            return HelmFailure.of_stuck_hook(f'the hook {job["kind"]} "{name_of(job)}" fails', job_error)
        requests = recorder.events(events.Admission, event_count_before)
        refused_pods = [request for request in requests if request.creates_a_pod and request.result == "refused"]
        if not refused_pods or clock.now() - refused_pods[0].t <= _REFUSED_HOOK_POD_SECONDS:
            return None
        if any(created.lane == "webhook" for created in recorder.events(events.PodCreated, event_count_before)):
            return None  # A webhook server is starting, and may yet admit the hook's pod.
        message, documents = refused_pods[-1].error, self._batch.documents
        hook = documents[likeliest_index(message, documents, range(len(documents)))]
        return HelmFailure.of_stuck_hook("a hook's pod is refused", ApplyError.parse(hook, message))

    def _stored_manifests(self) -> str:
        """Return the manifests and hooks of the release, or an empty string if Helm failed before it stored them."""
        manifests = self._get("manifest")
        return f"{manifests}\n{self._get('hooks')}" if manifests else ""

    def _get(self, part: str, *flags: str) -> str:
        """Return the output of `helm get`, or an empty string if Helm has stored no such release."""
        with scratch.folder() as home:
            environment = helm_binary.environment(home, self._context.connection.kubeconfig)
            command = [str(self.binary), "get", part, self.name, f"--namespace={self.namespace}", *flags]
            try:
                return shell.run(command, env=environment)
            except shell.Failed:
                return ""


class RunWatcher:
    """Observes the cluster while Helm runs. This base class does nothing."""

    def poll(self) -> Steps[None]:
        """Check the cluster once. This is called several times a second, and an exception stops the Helm process."""
        yield from ()
