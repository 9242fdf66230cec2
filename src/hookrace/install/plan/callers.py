"""Lists the callers in an install: the webhooks and APIServices that make the API server call another server."""

from contextlib import suppress
from dataclasses import dataclass
from urllib.parse import urlsplit

from hookrace.core.kube import Object, dig, name_of
from hookrace.manifests.manifest import Document, Manifest, ServiceRef, conversion_key, service_of


@dataclass(frozen=True)
class Caller:
    """An admission webhook, a CRD's conversion webhook or an APIService."""

    key: str  # The webhook's key. Empty for an APIService.
    owner: Document  # The webhook configuration, the CRD or the APIService.
    line: int
    spec: Object  # The part of `owner` that has admissionReviewVersions or conversionReviewVersions.
    client_config: Object  # The part of the owner that has the Service or the URL, and the caBundle.
    service: ServiceRef | None  # The called Service. In a Route, a mistaken name is replaced by the intended name.

    @property
    def webhook_name(self) -> str:
        """Return the name of an admission webhook, and an empty string for any other caller."""
        return str(self.spec.get("name", ""))

    @property
    def ca_bundle(self) -> str | None:
        bundle: str | None = self.client_config.get("caBundle")
        return bundle

    @property
    def verifies_tls(self) -> bool:
        return not self.client_config.get("insecureSkipTLSVerify")


def callers_in(manifest: Manifest) -> list[Caller]:
    """Return the admission webhooks, then the conversion webhooks, then the APIServices."""
    callers = []
    for webhook in manifest.webhooks:
        client_config = webhook.spec["clientConfig"]
        callers.append(
            Caller(webhook.key, webhook.configuration, webhook.line, webhook.spec, client_config, webhook.service)
        )
    for crd in manifest.of_kind("CustomResourceDefinition"):
        conversion = dig(crd.obj, "spec", "conversion", "webhook")
        if client_config := dig(conversion, "clientConfig"):
            key = conversion_key(name_of(crd.obj))
            callers.append(Caller(key, crd, crd.line, conversion, client_config, service_of(client_config)))
    for api_service in manifest.of_kind("APIService"):
        spec = dig(api_service.obj, "spec")
        if dig(spec, "service", "name") and dig(spec, "service", "namespace"):
            callers.append(Caller("", api_service, api_service.line, {}, spec, service_of(spec)))
    return callers


def host_of(url: str | None) -> str:
    """Return the host and port of a webhook's URL, or the whole URL if it cannot be parsed."""
    with suppress(ValueError):
        return urlsplit(url or "").netloc
    return str(url)
