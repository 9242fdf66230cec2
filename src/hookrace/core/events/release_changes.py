"""Events for what happened to the install's own objects as they were installed, upgraded and removed."""

from typing import Literal

from pydantic import BaseModel, ConfigDict, Field

from hookrace.core.events.base import DocumentEvent, EventWithError, TimelineEvent
from hookrace.core.events.configurations import FieldChange

Rejecter = Literal["the API server", "Pod Security admission", "OLM", "its own container"]
FailureReason = Literal["webhook-call", "kind-not-served", "object-not-found"]


class DocumentRefused(DocumentEvent, EventWithError, kind="document-refused"):
    """A write of one of the install's objects was denied by a webhook, or the call failed. A retry may succeed."""

    webhook: str = ""  # the webhook's name; empty for a conversion webhook, which the error does not name
    call_failed: bool = True  # True if the webhook could not be called; False if it answered and denied the write


class DocumentLeftOut(DocumentEvent, kind="document-left-out"):
    """The cluster did not accept an object that hookrace generated, so the run continues without that object."""


class ObjectRejected(DocumentEvent, EventWithError, kind="object-rejected"):
    """One of the install's objects was rejected for a reason that a retry cannot fix."""

    by: Rejecter = "the API server"  # what rejected the object


class ToolFailed(DocumentEvent, EventWithError, kind="tool-failed"):
    """The user's deploy tool failed, and would not retry. hookrace retries so that the rest can be tested."""

    tool: str  # the command that failed
    reason: FailureReason


class ReleaseFailed(DocumentEvent, EventWithError, kind="release-failed"):
    """Helm or kubectl gave up."""

    verb: Literal["install", "upgrade", "rollback", "uninstall"]  # the operation that failed


class SyncStalled(DocumentEvent, EventWithError, kind="sync-stalled"):
    """A GitOps tool did not get past a step of its sync."""

    program: str  # the display name of the GitOps tool
    where: str  # the name of the step at which the sync stopped


class RecreationRefused(DocumentEvent, EventWithError, kind="recreation-refused"):
    """A GitOps tool cannot create a deleted server's workload again, because a webhook call for this object fails."""

    program: str  # the display name of the GitOps tool


class FieldTakenBack(DocumentEvent, FieldChange, kind="field-taken-back"):
    """A GitOps tool reset a field to its value in the manifests, and another writer then changed the field again."""

    program: str  # the display name of the GitOps tool
    managers: list[str]  # the field managers of the other writer
    seconds: float  # the time between the tool's write and the other writer's write


class ReapplyRefused(EventWithError, kind="reapply-refused"):
    """Applying a webhook configuration a second time failed."""

    webhooks: list[str] = Field(default_factory=list)  # the webhooks whose fields have a field manager conflict


class DeleteRefused(EventWithError, kind="delete-refused"):
    """The API server did not accept the deletion of one of the install's objects."""

    webhook: str = ""  # the webhook that denied the deletion or could not be called, if any


class LeftBehind(DocumentEvent, kind="left-behind"):
    """An object still existed when hookrace stopped waiting for an uninstall to finish."""


class LeftWebhook(BaseModel):
    """One webhook of a configuration that was left in place, with the result of a test request to that webhook."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    name: str
    failure_policy: str = ""  # empty for a conversion webhook
    error: str = ""  # the error of the test request; empty if the call did not fail
    missing_service: str = ""  # as namespace/name, if the Service that it calls does not exist


class ConfigurationLeft(DocumentEvent, kind="configuration-left"):
    """An upgrade or an uninstall left a webhook configuration, or a CRD with a conversion webhook, in place."""

    fields_to_redact = TimelineEvent.fields_to_redact | {"webhooks"}

    webhooks: list[LeftWebhook]
    why: str  # the installer's reason for leaving the object
    is_registered: bool = False  # True if the server created the object at run time, so no release contains it


class NotRolledBack(TimelineEvent, kind="not-rolled-back"):
    """After a rollback, a webhook is missing, or its failurePolicy has changed from Fail to Ignore."""

    key: str  # the webhook's key, which identifies it within the install
    is_gone: bool  # True if the webhook is no longer registered; False if only its failurePolicy changed


class SchemaRejectsEarlierObject(DocumentEvent, EventWithError, kind="tightened"):
    """After an upgrade, a schema or a webhook rejects an object, or an update, that the earlier version accepted."""

    fields_to_redact = TimelineEvent.fields_to_redact | {"reason"}

    field: str  # the path of the rejected field
    obj: str  # the rejected object, as JSON
    reason: str = ""  # the validation rule that failed: the error without the object, field path and value
    update: bool = False  # True if an update of an existing object was rejected, and not a creation
    # Whether an object stored before the upgrade still accepts an unrelated update. None if that was not tested.
    stored_can_change: bool | None = None


class DefaultChanged(DocumentEvent, kind="default-changed"):
    """An upgrade changed the default value of a field in a CRD's schema."""
