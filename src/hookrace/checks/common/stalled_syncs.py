"""Explains why the sync of a GitOps tool is stuck at one of its steps."""

from dataclasses import dataclass
from textwrap import shorten

from hookrace.analysis.blocked_servers import refusals_by_own_webhook
from hookrace.checks.common.install_order import objects_written_too_early
from hookrace.checks.common.patches import NO_PATCH_FOR_ORDERING
from hookrace.checks.common.server_dependencies import servers_wait_in_a_cycle
from hookrace.checks.framework.evidence import Evidence
from hookrace.checks.framework.problems import Patch
from hookrace.core import events, phases
from hookrace.core.kube import dig
from hookrace.manifests.manifest import Document, Webhook
from hookrace.manifests.strategic_merge import patch_for


@dataclass(frozen=True)
class StalledSync:
    """A sync that is stuck on one object, with the failed mounts and the refusals that may be the reason."""

    stall: events.SyncStalled
    missed_deadline: events.DeadlineMissed
    failed_mounts: list[events.MountFailed]
    refusing_webhooks: list[Webhook]
    is_refused_after_restore: bool  # True if a webhook configuration restored from a backup rejects the stuck object.

    @property
    def description(self) -> str:
        text = f"{shorten(self.stall.text, 600).rstrip('.')}."
        return f"{text} {self.failed_mounts[-1].text}." if self.failed_mounts else text

    @property
    def advice(self) -> str:
        stuck = self.stall.subject
        if self.refusing_webhooks:
            webhook = self.refusing_webhooks[0].name
            return (
                f"Apply {stuck} in a later sync step than the server of the webhook {webhook}, or exclude {stuck} from "
                "that webhook."
            )
        return f"Apply the objects that {stuck} depends on in the same sync step, or in an earlier step."


def unexplained_stalled_sync(evidence: Evidence) -> StalledSync | None:
    """Return the stalled sync of a first install, unless a more specific cause is on the timeline."""
    timeline = evidence.timeline
    stall, timeout = timeline.first(events.SyncStalled), evidence.missed_deadline
    if not stall or not timeout or evidence.has_phase(phases.EARLIER_RELEASE) or evidence.has_phase(phases.UPGRADE):
        return None
    if any(too_early.failure is stall for too_early in objects_written_too_early(evidence)):
        return None
    is_misconfigured = any(failure.misconfiguration for failure in timeline.events(events.WebhookCallFailed))
    if is_misconfigured or refusals_by_own_webhook(timeline) or servers_wait_in_a_cycle(evidence):
        return None
    failed_mounts = [mount for mount in timeline.events(events.MountFailed) if mount.namespace == stall.namespace]
    refusing = evidence.webhooks_named_by(stall)
    if refusing:
        server = evidence.server_of(evidence.webhook_blamed_by(stall))
        refusing = [webhook for webhook in refusing if evidence.server_of(webhook) == server]
    return StalledSync(stall, timeout, failed_mounts, refusing, bool(refusing) and evidence.has_phase(phases.RESTORE))


def move_secrets_into_wave(evidence: Evidence, sync: StalledSync) -> Patch:
    """Return a patch that moves the Secrets that the stuck workload mounts into that workload's sync wave."""
    documents = evidence.manifest.documents
    stuck = next((document for document in documents if sync.stall.ref == document.ref and not document.hooks), None)
    if not stuck or stuck.wave is None:
        return NO_PATCH_FOR_ORDERING
    tool, wave = stuck.origin.deploy_tool, stuck.wave
    late = [document for document in _sources_of_secrets(evidence, sync) if (tool.wave_of(document.obj) or 0) > wave]
    change = {"metadata": {"annotations": {tool.wave_annotation: str(wave)}}}
    return Patch([patch_for(document.obj, change) for document in late]) if late else NO_PATCH_FOR_ORDERING


def _sources_of_secrets(evidence: Evidence, sync: StalledSync) -> list[Document]:
    """Return the Secrets that failed to mount, the Certificates that fill those Secrets, and their issuers."""
    names = {mount.secret for mount in sync.failed_mounts}
    visible = [
        document for document in evidence.manifest.documents if document.ref.namespace in (sync.stall.namespace, "")
    ]
    secrets = [document for document in visible if document.ref.kind == "Secret" and document.ref.name in names]
    certificates = [
        document
        for document in visible
        if document.ref.kind == "Certificate" and document.obj["spec"].get("secretName") in names
    ]
    issuer_names = {dig(certificate.obj, "spec", "issuerRef", "name") for certificate in certificates}
    issuers = [
        document for document in visible if document.ref.kind.endswith("Issuer") and document.ref.name in issuer_names
    ]
    return [*secrets, *certificates, *issuers]
