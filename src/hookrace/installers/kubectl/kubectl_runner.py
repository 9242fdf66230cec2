"""Runs the real kubectl on documents, and says which of them failed."""

import json
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence

from hookrace.core.kube import Object, group_of, name_of, namespace_of
from hookrace.installers.apply_errors import NO_REASON, ApplyError, manifest_file_name, parse_errors
from hookrace.installers.base import is_configuration
from hookrace.installers.context import InstallContext
from hookrace.installers.deletion import refused_deletion, wait_until_deletion_is_effective
from hookrace.installers.tool_process import failure_of, running_tool
from hookrace.machine import scratch
from hookrace.manifests.manifest import Document

# These flags apply objects as a controller does: take ownership of conflicting fields, and only warn about unknown
# fields.
CONTROLLER_APPLY_FLAGS = ("--server-side", "--force-conflicts", "--validate=warn")
DRY_RUN_FLAG = "--dry-run=server"


class KubectlRunner:
    """The one place where kubectl is started."""

    def __init__(self, context: InstallContext) -> None:
        self._context = context

    def run(self, arguments: Sequence[str], documents: Sequence[Document], timeout: float) -> list[ApplyError]:
        """Run `kubectl ARGUMENTS -f` on the documents, in their order, and return an error for each that failed."""
        if not documents:
            return []
        context = self._context
        with scratch.folder() as folder:
            for index, document in enumerate(documents):
                obj = context.writer.prepare_install_object(_as_written(document))
                (folder / manifest_file_name(index)).write_text(json.dumps(obj, default=str))
            command = [str(context.connection.kubectl()), *arguments, "--output=name", "-f", str(folder)]
            with running_tool(context, command, timeout) as process:
                while not process.wait():
                    context.waiter.raise_if_stopped_or_failed()
                failure = failure_of(context, process)
        if failure is None:
            return []
        return parse_errors(failure.errors or NO_REASON, documents, _indexes_missing_from(failure.output, documents))

    def delete(self, documents: Sequence[Document], timeout: float) -> None:
        """Delete the documents in their order, and record each deletion that a webhook refuses."""
        for run in self.split_into_runs(documents):
            errors = self.run(["delete", "--wait=false", "--ignore-not-found"], run, timeout)
            for error in errors:
                if error.classified.is_caused_by_webhook:
                    self._context.recorder.add(refused_deletion(error.document.obj, error.message))
            for document in without_failed(run, errors):
                wait_until_deletion_is_effective(self._context, document.obj, timeout)

    def split_into_runs(self, documents: Sequence[Document]) -> Iterator[list[Document]]:
        """Yield the documents in groups, one for each run of kubectl, so that a group can take effect before the next.

        A group ends after a series of webhook configurations. A group that contains a webhook server's workload also
        ends before the next webhook configuration.
        """
        run: list[Document] = []
        run_has_server = False
        for document in documents:
            follows_configuration = bool(run) and is_configuration(run[-1])
            starts_new_run = run_has_server if is_configuration(document) else follows_configuration
            if starts_new_run:
                yield run
                run, run_has_server = [], False
            run.append(document)
            run_has_server |= self._context.servers.includes(document.obj)
        yield run

    def wait_until_effective(self, applied: Iterable[Document], event_count_before: int) -> None:
        """Wait until each applied webhook configuration is in effect, and each server's controller has requested a pod.

        Without this wait, the outcome for the next object would depend on a race of a few milliseconds.
        `event_count_before` is the number of events that had been recorded before the documents were applied.
        """
        for document in applied:
            if is_configuration(document):
                self._context.object_waits.wait_until_in_force(document.obj)
            elif self._context.servers.includes(document.obj):
                self._context.object_waits.wait_for_pod_request(document.obj, event_count_before)


def without_failed(documents: Iterable[Document], errors: Iterable[ApplyError]) -> list[Document]:
    """Return the documents that have no error in `errors`."""
    failed = {error.document.ref for error in errors}
    return [document for document in documents if document.ref not in failed]


def _as_written(document: Document) -> Object:
    """Return the object as the user's file has it, plus the namespace that the user's kubectl context would add."""
    if document.uncleaned_object is None:
        return document.obj
    metadata = dict(document.uncleaned_object["metadata"])
    if namespace := namespace_of(document.obj):
        metadata["namespace"] = namespace
    return document.uncleaned_object | {"metadata": metadata}


def _indexes_missing_from(output: str, documents: Sequence[Document]) -> list[int]:
    """Return the indexes of the documents that may have failed. Not every error names its object.

    kubectl prints the name of each object that succeeded, but without its namespace.
    """
    printed_names = [_printed_name(document.obj) for document in documents]
    missing = Counter(printed_names) - Counter(output.splitlines())
    return [index for index, name in enumerate(printed_names) if name in missing]


def _printed_name(obj: Object) -> str:
    resource = f"{obj['kind'].lower()}.{group_of(obj)}".rstrip(".")
    return f"{resource}/{name_of(obj)}"
