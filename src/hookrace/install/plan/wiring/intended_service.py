"""Finds the Service that a webhook was meant to call, when the Service that it names does not exist."""

from collections.abc import Sequence

from hookrace.install.plan.certificates.cert_manager_objects import is_valid_for_host
from hookrace.install.plan.client_configs import ClientConfig
from hookrace.install.plan.install_programs import InstallPrograms
from hookrace.install.plan.wiring.backends import Wiring, service_host
from hookrace.install.plan.wiring.server_clues import OTHER_PURPOSE_NAME, WEBHOOK_NAME, mounts_certificate_for
from hookrace.manifests.manifest import Document, ServiceRef


def find_intended_service(
    programs: InstallPrograms,
    wiring: Wiring,
    called: ServiceRef,
    bundle_holder: Document,
    webhooks: Sequence[ClientConfig],
) -> Document | None:
    """Return the install's Service that the webhook probably meant, or None if the called Service may be external.

    `bundle_holder` is the webhook configuration or CRD that makes the call.
    `webhooks` lists every webhook of the install.
    """
    called_by_any, called_by_siblings = set(), set()
    for webhook in webhooks:
        if webhook.service:
            namespace, name, _ = wiring.intended_service(webhook.service)
            called_by_any.add((namespace, name))
            if webhook.webhook_name and webhook.bundle_holder.ref == bundle_holder.ref:
                called_by_siblings.add((namespace, name))

    services = [service for service in programs.manifest.of_kind("Service") if wiring.workloads_behind(service)]
    trusted_names = programs.issuers.only_names_trusted_by(bundle_holder.obj)
    for service in services:
        if is_valid_for_host(trusted_names, service_host(service.ref)) and not is_valid_for_host(
            trusted_names, service_host(called)
        ):
            return service
        if service.ref.name == called.name:
            return service
        # A name prefix was added to the Service, but not to the webhook's reference to it.
        if service.ref.name.endswith(f"-{called.name}"):
            if called.namespace in (service.ref.namespace, "system"):  # "system" is Kubebuilder's placeholder.
                return service
            continue
        is_unused = (service.ref.namespace, service.ref.name) not in called_by_any
        if (
            service.ref.namespace == called.namespace
            and is_unused
            and _looks_like_webhook_service(programs, wiring, service, called)
        ):
            return service
    # The webhooks of one configuration belong to one product, so they probably share a server.
    for service in services:
        if (service.ref.namespace, service.ref.name) in called_by_siblings:
            return service
    return None


def _looks_like_webhook_service(
    programs: InstallPrograms, wiring: Wiring, service: Document, called: ServiceRef
) -> bool:
    """Return True if the Service's name suggests a webhook, or its pods mount a certificate for it or for `called`."""
    if WEBHOOK_NAME.search(service.ref.name):
        return True
    if OTHER_PURPOSE_NAME.search(service.ref.name):
        return False
    hosts = (service_host(service.ref), service_host(called))
    workloads = wiring.workloads_behind(service)
    return any(mounts_certificate_for(programs, workload, host) for workload in workloads for host in hosts)
