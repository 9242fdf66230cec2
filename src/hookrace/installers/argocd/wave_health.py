"""Waits for the objects of a wave to be healthy, and records which health checks cannot be tested."""

from collections.abc import Callable, Sequence
from fnmatch import fnmatchcase

from hookrace.core import clock, events
from hookrace.core.kube import Object, describe, dig, has_condition, reference
from hookrace.driver.pods import is_running, pods_of
from hookrace.installers.argocd.health_checks import is_healthy, lacks_health_check, why_unhealthy
from hookrace.installers.argocd.policy import ApplicationPolicy
from hookrace.installers.batches import Batch
from hookrace.installers.context import InstallContext
from hookrace.installers.gitops.installer import is_stalled, sync_stalled
from hookrace.installers.steps import Steps, YieldReason
from hookrace.manifests.manifest import Document
from hookrace.recording.object_events import ROLLOUT_KINDS

# How long a wave waits for a workload to become healthy, if the workload is running and serves no webhook.
_NON_WEBHOOK_WORKLOAD_SECONDS = 30
# A Job counts as failing once one of its containers has failed this many times in a row.
_FAILING_JOB_EXITS = 3


class WaveHealth:
    """The waits between the waves of one Application."""

    def __init__(
        self,
        batch: Batch,
        context: InstallContext,
        policy: ApplicationPolicy,
        find_live: Callable[[Document], Object | None],
    ) -> None:
        self._batch = batch
        self._context = context
        self._policy = policy
        self._find_live = find_live
        self._namespaces_with_unready_workloads: set[str] = set()
        self._untested_kinds: set[str] = set()

    def wait(self, documents: Sequence[Document], step_name: str, timeout: float) -> Steps[None]:
        """Raise WaitFailed if one of the objects does not become healthy."""
        context, tool = self._context, self._batch.deploy_tool
        self._record_untested_kinds(documents)
        started_at = clock.now()
        for document in documents:
            while document.ref not in context.apply_status.rejected_documents:
                live = self._find_live(document)
                if is_healthy(document.obj, live):
                    break
                has_failed = has_condition(live or {}, "Failed")
                if job_error := context.job_failures.find_failing(1 if has_failed else _FAILING_JOB_EXITS):
                    why = f"the Job fails: {job_error.message}"
                    raise sync_stalled(context, tool, step_name, job_error.document, why)
                if excuse := self._why_not_to_wait(document, waited=clock.now() - started_at):
                    name = describe(document.obj)
                    text = f"{name} {excuse}, so {step_name} did not wait for it"
                    context.recorder.add(events.NotTried(text=text, what=name, why="never healthy"))
                    break
                if is_stalled(context, started_at, timeout):
                    raise sync_stalled(context, tool, step_name, document, why_unhealthy(live))
                yield YieldReason.WAITING

    def _why_not_to_wait(self, document: Document, waited: float) -> str:
        """Say why the object may stay unhealthy only because the test cluster has no access to outside services."""
        obj, context = document.obj, self._context
        if obj["kind"] == "APIService":
            return "has no working server on the test cluster" if self._lacks_its_server(obj) else ""
        if obj["kind"] not in ROLLOUT_KINDS or context.servers.includes(obj) or waited <= _NON_WEBHOOK_WORKLOAD_SECONDS:
            return ""
        if not any(map(is_running, pods_of(context.recorder, obj))):
            return ""
        self._namespaces_with_unready_workloads.add(document.ref.namespace)
        return "is running but did not become healthy on the test cluster"

    def _lacks_its_server(self, api_service: Object) -> bool:
        """Return True if the server is not part of the install, or may be a workload that was not waited for."""
        namespace, name = (dig(api_service, "spec", "service", field, default="") for field in ("namespace", "name"))
        if namespace in self._namespaces_with_unready_workloads:
            return True
        if self._context.apply_status.includes(Document(reference("v1", "Service", name, namespace), "", 0)):
            return False
        workloads = (document for document in self._batch.documents if document.ref.kind in ROLLOUT_KINDS)
        return all(workload.ref.namespace != namespace for workload in workloads)

    def _record_untested_kinds(self, documents: Sequence[Document]) -> None:
        untested: dict[str, str] = {}
        for document in documents:
            group, kind = document.ref.group, document.ref.kind
            if any(
                fnmatchcase(group, group_pattern) and fnmatchcase(kind, kind_pattern)
                for group_pattern, kind_pattern in self._policy.kinds_with_custom_health_checks
            ):
                untested[kind] = "hookrace does not run the Lua health check that argocd-cm has for it"
            elif lacks_health_check(document.obj):
                untested[kind] = "it counts as healthy at once, although Argo CD may have a health check for it"
            elif kind == "HorizontalPodAutoscaler":
                untested[kind] = "it counts as healthy without metrics, which the test cluster does not have"
        for kind in sorted(untested.keys() - self._untested_kinds):
            text = f"A sync wave has the kind {kind}: {untested[kind]}."
            self._context.recorder.add(
                events.NotTried(text=text, what=f"Argo CD's health check for {kind}", why="not fully simulated")
            )
        self._untested_kinds.update(untested)
