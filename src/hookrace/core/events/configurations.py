"""Events for webhook configurations, and for the certificates that they must trust."""

import re
from typing import Literal

from pydantic import BaseModel, ConfigDict

from hookrace.core.events.base import TimelineEvent

_PATH_IN_A_WEBHOOK = re.compile(r"webhooks\[(.+?)\]\.?(.*)")

# How a serving certificate was renewed.
RenewalMethod = Literal[
    "cert-manager",  # the install's own cert-manager was asked to renew it
    "cert-manager-stand-in",
    "outside-stand-in",  # the stand-in for an issuer outside the install renewed it, under the same CA
    "replacement",  # hookrace wrote a certificate from a new CA, after it had added that CA to the caBundles
    "deletion",  # hookrace took it away from the program that generates it
]
# Which certificate a pod presents. `current` is the one in its Secret, and `old` is the one from before the renewal.
ServedCertificate = Literal["current", "old", "other", "none"]


class RegisteredWebhook(BaseModel):
    """One entry of a webhook configuration."""

    model_config = ConfigDict(frozen=True)

    name: str
    policy: str = "Fail"  # failurePolicy
    timeout: int = 10  # timeoutSeconds
    service: str | None = None  # clientConfig.service as namespace/name; None if the webhook has a URL


class FieldChange(TimelineEvent):
    """An event about one field of an object."""

    field: str  # a path such as webhooks[NAME].clientConfig.caBundle

    @property
    def webhook(self) -> str:
        """Return the name of the webhook that the field belongs to, or an empty string."""
        match = _PATH_IN_A_WEBHOOK.match(self.field)
        return match[1] if match else ""

    @property
    def webhook_field(self) -> str:
        """Return the field's path within the webhook, such as clientConfig.caBundle, or an empty string."""
        match = _PATH_IN_A_WEBHOOK.match(self.field)
        return match[2] if match else ""


class ConfigurationWritten(TimelineEvent, kind="configuration-written"):
    """A webhook configuration was created."""

    webhooks: list[RegisteredWebhook]


class ConfigurationInForce(TimelineEvent, kind="configuration-in-force"):
    """The API server has loaded a webhook configuration, and now applies it to requests."""


class ConfigurationChanged(FieldChange, kind="configuration-changed"):
    """A field of a webhook changed."""

    manager: str  # the field manager that made the change, from metadata.managedFields


class ConfigurationDeleted(TimelineEvent, kind="configuration-deleted"):
    """A webhook configuration was deleted."""


class CaInjected(TimelineEvent, kind="ca-injected"):
    """The caBundle of a webhook configuration was set or changed."""


class CaRemoved(TimelineEvent, kind="ca-removed"):
    """The last caBundle was removed from a webhook configuration."""


class BundlesReplaced(TimelineEvent, kind="bundles-replaced"):
    """After a certificate renewal, no caBundle contains the previous CA any more."""


class CertificateRequested(TimelineEvent, kind="certificate-requested"):
    """A cert-manager Certificate was created."""

    secret: str | None  # the name of the Secret that the certificate will be stored in


class CertificateIssued(TimelineEvent, kind="certificate-issued"):
    """A serving certificate was stored in a Secret."""

    secret: str = ""  # the name of the Secret
    renewal: bool = False  # True if the certificate replaced a previous certificate


class ReplicasUntrusted(TimelineEvent, kind="replicas-untrusted"):
    """A webhook's caBundle trusts the certificates of some of its server's pods, but not of all."""

    key: str  # the webhook's key
    pods: int
    untrusted: int


class CertificateRenewed(TimelineEvent, kind="certificate-renewed"):
    """The renewal of a server's certificate has ended. The event refers to the server's workload."""

    secret: str  # the name of the Secret
    method: RenewalMethod
    is_new_trusted: bool  # True if every caBundle for the server trusts the new certificate
    is_old_trusted: bool  # True if every caBundle for the server still trusts the old certificate


class CertificateServed(TimelineEvent, kind="certificate-served"):
    """What a TLS handshake with a pod showed, once the pod had reloaded its certificate or had had its time to."""

    secret: str  # the name of the Secret
    serves: ServedCertificate
    # How long the pod's mount had held the new certificate. For a pod with no such mount, how long the Secret had.
    seconds: float
    is_down: bool = False  # True if the pod completes no handshake, or is not Ready


class MountsRefreshed(TimelineEvent, kind="mounts-refreshed"):
    """hookrace annotated pods, so that the kubelet refreshes their mounted Secrets before its next periodic sync."""


class MountFailed(TimelineEvent, kind="mount-failed"):
    """The kubelet could not mount a pod's volume."""

    secret: str | None  # the name of the Secret, if the mount failed because that Secret does not exist
