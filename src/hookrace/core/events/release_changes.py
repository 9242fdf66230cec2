"""Events for what happened to the install's own objects as they were installed, upgraded and removed."""

from typing import Literal

from pydantic import BaseModel, ConfigDict, Field

from hookrace.core.events.configurations import FieldChange
from hookrace.core.events.observed import AboutDocument, Observed, WithError

Rejecter = Literal["the API server", "Pod Security admission", "OLM", "its own container"]
FailureReason = Literal["webhook-call", "kind-not-served", "object-not-found"]


class DocumentRefused(AboutDocument, WithError, kind="document-refused"):
    """A webhook failed or denied the write of one of the install's objects. Another try may pass."""

    webhook: str = ""  # empty for a conversion webhook, which the error does not name
    call_failed: bool = True


class DocumentLeftOut(AboutDocument, kind="document-left-out"):
    """The cluster did not accept an object that hookrace made up, so the run goes on without it."""


class ObjectRejected(AboutDocument, WithError, kind="object-rejected"):
    """One of the install's objects was rejected, and another try would be too."""

    by: Rejecter = "the API server"


class ToolFailed(AboutDocument, WithError, kind="tool-failed"):
    """The user's tool had no retry left, and ended in failure. hookrace tries again, so that the rest is tested."""

    tool: str
    reason: FailureReason


class ReleaseFailed(AboutDocument, WithError, kind="release-failed"):
    """Helm or kubectl gave up."""

    verb: Literal["install", "upgrade", "rollback", "uninstall"]


class SyncStalled(AboutDocument, WithError, kind="sync-stalled"):
    """A GitOps tool did not get past a step of its sync."""

    program: str
    where: str


class FieldTakenBack(AboutDocument, FieldChange, kind="field-taken-back"):
    """A GitOps tool restored a field, and another writer changed it again."""

    program: str
    managers: list[str]  # the field managers of that writer
    seconds: float  # between the two writes


class ReapplyRefused(WithError, kind="reapply-refused"):
    """Applying a webhook configuration a second time failed."""

    webhooks: list[str] = Field(default_factory=list)


class DeleteRefused(WithError, kind="delete-refused"):
    """The API server did not accept the deletion of one of the install's objects."""

    webhook: str = ""


class LeftBehind(AboutDocument, kind="left-behind"):
    """An object was still there when the wait for an uninstall ended."""


class LeftWebhook(BaseModel):
    """One webhook of a configuration that was left in place, and what a test of it showed."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    name: str
    failure_policy: str = ""  # empty for a conversion webhook
    error: str = ""  # of a test call, if that failed
    missing_service: str = ""  # as namespace/name, if the Service that it calls does not exist


class ConfigurationLeft(AboutDocument, kind="configuration-left"):
    """An upgrade or an uninstall left a webhook configuration, or a CRD with a conversion webhook, in place."""

    quoting_fields = Observed.quoting_fields | {"webhooks"}

    webhooks: list[LeftWebhook]
    why: str  # the installer's reason for leaving the object
    is_registered: bool = False  # its server registered it, so it is in no release


class NotRolledBack(Observed, kind="not-rolled-back"):
    """After a rollback, a webhook intercepts less than it did before the upgrade."""

    key: str
    is_gone: bool


class Tightened(AboutDocument, WithError, kind="tightened"):
    """The later release rejects an object, or an update, that the earlier release accepted."""

    quoting_fields = Observed.quoting_fields | {"reason"}

    field: str
    obj: str  # as JSON
    reason: str = ""  # the error without the object, the field and the value
    update: bool = False
    stored_can_change: bool | None = None  # None if that was not tried


class DefaultChanged(AboutDocument, kind="default-changed"):
    """After an upgrade, a CRD gives a field another default."""
