"""Lists the clientConfigs of an install's webhooks. The spec of an APIService has the same role, and counts as one."""

from contextlib import suppress
from dataclasses import dataclass
from urllib.parse import urlsplit

from hookrace.core.kube import Object, dig, name_of
from hookrace.manifests.manifest import Document, Manifest, ServiceRef, conversion_key, service_of


@dataclass(frozen=True)
class ClientConfig:
    """Where an admission webhook, a CRD's conversion webhook or an APIService sends its calls, and whom it trusts."""

    webhook_key: str  # The webhook's key. Empty for an APIService.
    bundle_holder: Document  # The webhook configuration, the CRD or the APIService.
    line: int
    webhook_spec: Object  # The part of `bundle_holder` that has admissionReviewVersions or conversionReviewVersions.
    fields: Object  # The part of the holder that has the Service or the URL, and the caBundle.
    # The called Service. In a ServingPort, a mistaken name is replaced by the intended name.
    service: ServiceRef | None

    @property
    def webhook_name(self) -> str:
        """Return the name of an admission webhook, and an empty string for any other clientConfig."""
        return str(self.webhook_spec.get("name", ""))

    @property
    def ca_bundle(self) -> str | None:
        bundle: str | None = self.fields.get("caBundle")
        return bundle

    @property
    def verifies_tls(self) -> bool:
        return not self.fields.get("insecureSkipTLSVerify")


def client_configs_in(manifest: Manifest) -> list[ClientConfig]:
    """Return the admission webhooks, then the conversion webhooks, then the APIServices."""
    client_configs = []
    for webhook in manifest.webhooks:
        fields = webhook.spec["clientConfig"]
        client_configs.append(
            ClientConfig(webhook.key, webhook.configuration, webhook.line, webhook.spec, fields, webhook.service)
        )
    for crd in manifest.of_kind("CustomResourceDefinition"):
        conversion = dig(crd.obj, "spec", "conversion", "webhook")
        if fields := dig(conversion, "clientConfig"):
            key = conversion_key(name_of(crd.obj))
            client_configs.append(ClientConfig(key, crd, crd.line, conversion, fields, service_of(fields)))
    for api_service in manifest.of_kind("APIService"):
        spec = dig(api_service.obj, "spec")
        if dig(spec, "service", "name") and dig(spec, "service", "namespace"):
            client_configs.append(ClientConfig("", api_service, api_service.line, {}, spec, service_of(spec)))
    return client_configs


def host_of(url: str | None) -> str:
    """Return the host and port of a webhook's URL, or the whole URL if it cannot be parsed."""
    with suppress(ValueError):
        return urlsplit(url or "").netloc
    return str(url)
