"""An error says so if a Job that did not run may write the very object that failed. It stays an error."""

from collections.abc import Iterator

from hookrace.checks.findings.evidence import Case, listed, title_of
from hookrace.core.kube import Object, describe, reference
from hookrace.core.result import Finding
from hookrace.manifests.manifest import Document
from hookrace.manifests.rbac import Account

_OF_AN_INSTALL = (
    "wrong-certificate",
    "wrong-service",
    "self-deadlock",
    "deadlock",
    "conversion-fails",
    "never-answers",
)
# The hooks that run before each of the other failures.
_HOOKS = {
    "upgrade-gap": {"pre-upgrade", "post-upgrade"},
    "upgrade-fails": {"pre-upgrade"},
    "stuck-uninstall": {"pre-delete", "post-delete"},
}


def with_jobs_that_did_not_run(case: Case, finding: Finding) -> Finding:
    if finding.severity != "error" or finding.id not in (*_OF_AN_INSTALL, *_HOOKS) or not case.plan.not_run:
        return finding
    is_rolled_back, failed = bool(case.timeline.action("roll-back")), list(_objects_that_failed(case, finding))
    writable = [
        (describe(job.obj), describe(obj))
        for job in case.plan.not_run
        if job.origin.release == finding.release and _runs_in_time(job, finding.id, is_rolled_back)
        for obj in failed
        if Account.of(case.written, job.obj).may(obj, "update", "patch", "delete")
    ]
    if not writable:
        return finding
    jobs, objects = listed(job for job, _ in writable), listed(obj for _, obj in writable)
    summary = f"{finding.summary} {jobs} did not run here, and may change {objects}. Pass --pull or --image to run it."
    assumption = ", and ".join(filter(None, (finding.assumption, f"{jobs} does not correct {objects}")))
    return finding.model_copy(update={"summary": summary, "assumption": assumption, "basis": "stand-in"})


def _objects_that_failed(case: Case, finding: Finding) -> Iterator[Object]:
    if finding.id == "upgrade-fails":
        refused = {event.ref[1:] for event in case.timeline.events if event.index in finding.evidence}
        yield from (document.obj for document in case.documents if document.ref[1:] in refused)
        return
    yield from (webhook.configuration.obj for webhook in case.webhooks if webhook.name in finding.webhooks)
    yield from (one.obj for one in case.documents if (one.file, one.line) == (finding.file, finding.line))
    for server in (server for server in case.servers if title_of(server) == finding.server):
        if finding.id in ("self-deadlock", "deadlock"):  # a label on it can take it out of the webhook's selector
            yield reference("v1", "Namespace", server.namespace)
        elif finding.id in ("wrong-certificate", "upgrade-gap"):
            secrets = [credentials.secret for credentials in server.credentials if credentials.secret]
            yield from (reference("v1", "Secret", name, server.namespace) for name in secrets)


def _runs_in_time(job: Document, name: str, is_rolled_back: bool) -> bool:
    if job.obj["kind"] == "CronJob":
        return False
    if is_rolled_back:
        return not job.hooks or bool({"pre-upgrade", "pre-rollback", "post-rollback"}.intersection(job.hooks))
    if name not in _HOOKS:
        return job.is_installed
    return bool(_HOOKS[name].intersection(job.hooks)) or (name == "upgrade-gap" and not job.hooks)
