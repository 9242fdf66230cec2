"""The caveat for an error that one of the install's Jobs might prevent, if that Job did not run in the test cluster."""

from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import dataclass

from hookrace.checks.common.phrases import join_names
from hookrace.checks.framework.caveats import ProblemCaveat
from hookrace.checks.framework.evidence import Evidence
from hookrace.checks.framework.problems import Problem
from hookrace.core import phases
from hookrace.core.kube import Object, describe, reference
from hookrace.manifests.manifest import Document
from hookrace.manifests.rbac import AccountPermissions

_HOOKS_BEFORE_A_ROLLBACK_ENDS = {"pre-upgrade", "pre-rollback", "post-rollback"}


def affected_objects(evidence: Evidence, problem: Problem) -> Iterator[Object]:
    """Yield the configurations of the problem's webhooks, and the object that the problem points at."""
    affected = problem.affected
    yield from (webhook.configuration.obj for webhook in evidence.webhooks if webhook.name in affected.names)
    for document in evidence.documents:
        if (document.file, document.line) == (affected.file, affected.line):
            yield document.obj


def affected_objects_and_namespace(evidence: Evidence, problem: Problem) -> Iterator[Object]:
    """Yield the affected objects and the server's Namespace, whose labels can exclude it from a namespaceSelector."""
    yield from affected_objects(evidence, problem)
    if server := problem.affected.server:
        yield reference("v1", "Namespace", server.namespace)


def affected_objects_and_secrets(evidence: Evidence, problem: Problem) -> Iterator[Object]:
    """Yield the affected objects and the Secrets that hold the server's certificates."""
    yield from affected_objects(evidence, problem)
    for server in evidence.servers:
        if server.ref == problem.affected.server:
            secrets = [
                credentials.secret_name for credentials in server.certificate_supplies if credentials.secret_name
            ]
            yield from (reference("v1", "Secret", secret, server.namespace) for secret in secrets)


@dataclass(frozen=True)
class UnrunJobs:
    """A caveat that names the skipped Jobs that would run before the failure and may modify the object that failed.

    The caveat does not lower the finding's severity.
    """

    failed_objects: Callable[[Evidence, Problem], Iterable[Object]] = affected_objects
    hooks: Collection[str] = ()  # The Helm hooks that run before the failure. Empty means every Job of a first install.
    includes_ordinary_jobs: bool = (
        False  # If `hooks` is set: True if Jobs that are not hooks also run before the failure.
    )

    def __call__(self, evidence: Evidence, problem: Problem) -> ProblemCaveat | None:
        release = evidence.release_of(problem.affected)
        jobs = [job for job in evidence.plan.unrun_jobs if job.origin.release == release]
        writes: list[tuple[Object, Object]] = []
        for job in jobs:
            if self._runs_before_the_failure(evidence, job):
                account = AccountPermissions.of(evidence.manifest, job.obj)
                failed = self.failed_objects(evidence, problem)
                writes += [(job.obj, obj) for obj in failed if account.allows(obj, "update", "patch", "delete")]
        if not writes:
            return None
        job_names = join_names(describe(job) for job, _ in writes)
        object_names = join_names(describe(obj) for _, obj in writes)
        return ProblemCaveat(
            f"{job_names} did not run in this test, but has permission to change {object_names}, and so might prevent "
            "this error. Pass --pull or --image to run the Job.",
            f"{job_names} does not fix {object_names}",
            only_for_errors=True,
        )

    def _runs_before_the_failure(self, evidence: Evidence, job: Document) -> bool:
        if job.ref.kind == "CronJob":
            return False
        if evidence.has_phase(phases.ROLL_BACK):
            return not job.hooks or not _HOOKS_BEFORE_A_ROLLBACK_ENDS.isdisjoint(job.hooks)
        if not self.hooks:
            return job.is_in_first_install
        return any(hook in self.hooks for hook in job.hooks) if job.hooks else self.includes_ordinary_jobs
