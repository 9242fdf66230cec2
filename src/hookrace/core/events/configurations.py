"""Events for webhook configurations, and for the certificates that they must trust."""

import re

from pydantic import BaseModel, ConfigDict

from hookrace.core.events.observed import Observed

_PATH_IN_A_WEBHOOK = re.compile(r"webhooks\[(.+?)\]\.?(.*)")


class RegisteredWebhook(BaseModel):
    """One entry of a webhook configuration."""

    model_config = ConfigDict(frozen=True)

    name: str
    policy: str = "Fail"
    timeout: int = 10
    service: str | None = None  # namespace/name


class FieldChange(Observed):
    """An event about one field of an object."""

    field: str  # a path such as webhooks[NAME].clientConfig.caBundle

    @property
    def webhook(self) -> str:
        """Return the name of the webhook whose entry has the field, or an empty string."""
        match = _PATH_IN_A_WEBHOOK.match(self.field)
        return match[1] if match else ""

    @property
    def webhook_field(self) -> str:
        """Return the path inside that entry, such as clientConfig.caBundle, or an empty string."""
        match = _PATH_IN_A_WEBHOOK.match(self.field)
        return match[2] if match else ""


class ConfigurationWritten(Observed, kind="configuration-written"):
    """A webhook configuration was created."""

    webhooks: list[RegisteredWebhook]


class ConfigurationInForce(Observed, kind="configuration-in-force"):
    """The API server was seen to use a configuration."""


class ConfigurationChanged(FieldChange, kind="configuration-changed"):
    """A field of a webhook changed."""

    manager: str


class ConfigurationDeleted(Observed, kind="configuration-deleted"):
    """A webhook configuration was deleted."""


class CaInjected(Observed, kind="ca-injected"):
    """A configuration got a caBundle, or another one."""


class CaRemoved(Observed, kind="ca-removed"):
    """A configuration lost its caBundle."""


class BundlesReplaced(Observed, kind="bundles-replaced"):
    """After a renewal, no caBundle holds the earlier CA."""


class CertificateRequested(Observed, kind="certificate-requested"):
    """A cert-manager Certificate was created."""

    secret: str | None


class CertificateIssued(Observed, kind="certificate-issued"):
    """A Secret got a certificate, or another one."""

    secret: str = ""
    renewal: bool = False


class MountFailed(Observed, kind="mount-failed"):
    """The kubelet could not mount a pod's volume."""

    secret: str | None  # set if that is because the Secret does not exist
