"""Plans for a certificate that is generated at run time.

The generator is a program of the install that has the necessary RBAC permissions. If there is no such program, hookrace
generates the certificate.
"""

import re
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from hookrace.core.kube import CONFIGURATION_KINDS, Object, ObjectRef, annotations_of
from hookrace.install.plan.certificates.ca_bundles import asks_for_injection, expired_ca
from hookrace.install.plan.certificates.certificate_faults import NobodyMayFillBundle, NobodyMayFillSecret
from hookrace.install.plan.certificates.certificate_plan import (
    WRITTEN_BY_HOOKRACE,
    BundleWrite,
    CertificatePlan,
    SecretWrite,
    misconfiguration_for,
    secret_in_server_namespace,
)
from hookrace.install.plan.certificates.secret_contents import files_in, is_encrypted
from hookrace.install.plan.certificates.secret_mounts import nonstandard_keys
from hookrace.install.plan.client_configs import ClientConfig
from hookrace.install.plan.install_programs import InstallPrograms
from hookrace.install.plan.misconfiguration import Misconfiguration
from hookrace.install.plan.model import CertificateSource, CertificateSupply, SecretToFill
from hookrace.install.plan.wiring.serving_ports import ServingPort
from hookrace.install.plan.workloads import ContainerRef
from hookrace.manifests.manifest import Document, Manifest
from hookrace.manifests.pod_templates import SERVING_KINDS, pod_spec_of, references
from hookrace.manifests.rbac import AccountPermissions, binds_cluster_admin, roles_that_write_configurations


class _Candidate(NamedTuple):
    """A container that might generate the certificate or inject its CA."""

    workload: Document
    container: ContainerRef
    account: AccountPermissions
    is_real: bool

    def may_update(self, obj: Object) -> bool:
        return self.account.allows(obj, "update", "patch")


def plan_from_generator(
    programs: InstallPrograms, serving_port: ServingPort, secret: str, *, pods_start_without_certificate: bool
) -> CertificatePlan:
    """Plan a certificate that is neither in the manifests nor requested from cert-manager. `secret` may be empty."""
    manifest, release = programs.manifest, programs.manifest.of_same_release_as(serving_port.workload)
    release_may_write_webhooks = bool(roles_that_write_configurations(release)) or binds_cluster_admin(release)
    if is_encrypted(manifest.find("Secret", secret, serving_port.namespace)):
        release_may_write_webhooks = False  # The certificate is in the input, so no program has to generate it.
    candidates = _candidates(programs, serving_port) if release_may_write_webhooks else []
    injectors = _injectors(candidates, serving_port)

    source: CertificateSource = "own" if programs.runs_real_image(serving_port.container) else "supplied"
    secret_write, is_generated_by_job = None, False
    if secret:
        secret_in_input = manifest.find("Secret", secret, serving_port.namespace)
        generator = _generator(
            candidates,
            injectors,
            secret_in_server_namespace(serving_port, secret),
            is_in_the_input=secret_in_input is not None,
        )
        if not generator and injectors and secret_in_input and not files_in(secret_in_input.obj):
            misconfiguration = misconfiguration_for(
                manifest, NobodyMayFillSecret(secret_in_input.obj), serving_port.client_configs
            )
            return CertificatePlan(
                serving_port, CertificateSupply("missing", secret, pods_start_without_certificate), [misconfiguration]
            )
        is_generated_by_job = generator is not None and generator.workload.ref.kind == "Job"
        if generator and generator.is_real:
            source = "own"
        else:
            source = "program" if generator else "supplied"
            secret_write = SecretWrite(
                generator.container if generator else None, _secret_to_fill(serving_port, secret, secret_in_input)
            )

    if source == "own":
        bundle_writes = _bundles_for_real_generator(serving_port, secret, injectors)
        supply = CertificateSupply(
            source, secret, pods_start_without_certificate, is_generated_by_job=is_generated_by_job
        )
        return CertificatePlan(serving_port, supply, bundle_writes=bundle_writes)

    bundle_writes, misconfigurations = [], []
    for bundle_holder, client_configs in serving_port.tls_verifying_client_configs_by_holder:
        injector = injectors.get(bundle_holder.ref)
        if injector and not injector.is_real:
            bundle_writes.append(BundleWrite(injector.container, client_configs))
            if not secret:
                source = "program"
        elif (
            not injector and release_may_write_webhooks and _expects_no_outside_injector(bundle_holder, client_configs)
        ):
            misconfigurations.append(
                misconfiguration_for(manifest, NobodyMayFillBundle(bundle_holder.obj), client_configs)
            )
        elif expired := _first_expired_ca(manifest, client_configs):
            misconfigurations.append(expired)
        else:
            bundle_writes.append(BundleWrite(WRITTEN_BY_HOOKRACE, client_configs))
    supply = CertificateSupply(source, secret, pods_start_without_certificate, is_generated_by_job=is_generated_by_job)
    return CertificatePlan(serving_port, supply, misconfigurations, bundle_writes, secret_write)


def _candidates(programs: InstallPrograms, serving_port: ServingPort) -> list[_Candidate]:
    """Return the containers that may generate the certificate, the most likely first.

    The order is: the server, the other workloads of its release, pre-install hook Jobs, and other Jobs.
    """
    release = programs.manifest.of_same_release_as(serving_port.workload)
    others = [workload for workload in release.of_kind(*SERVING_KINDS) if workload.ref != serving_port.workload.ref]
    jobs = sorted(release.of_kind("Job"), key=lambda job: "pre-install" not in job.hooks)
    candidates = []
    for workload in [serving_port.workload, *others, *jobs]:
        container = (
            serving_port.container if workload is serving_port.workload else pod_spec_of(workload.obj)["containers"][0]
        )
        ref = ContainerRef(workload.ref, container["name"])
        runs = workload.is_in_first_install and workload.obj["spec"].get("replicas") != 0
        if runs and ref not in programs.certgens and ref not in programs.kubectl_arguments:
            account = AccountPermissions.of(programs.manifest, workload.obj)
            candidates.append(_Candidate(workload, ref, account, programs.runs_real_image(container)))
    return candidates


def _injectors(candidates: Sequence[_Candidate], serving_port: ServingPort) -> dict[ObjectRef, _Candidate]:
    """Map each webhook configuration, CRD or APIService to the first candidate that can write its caBundle."""
    injectors = {}
    for bundle_holder, _ in serving_port.tls_verifying_client_configs_by_holder:
        for candidate in candidates:
            if _exists_before(bundle_holder, candidate.workload) and candidate.may_update(bundle_holder.obj):
                injectors[bundle_holder.ref] = candidate
                break
    return injectors


def _generator(
    candidates: Sequence[_Candidate],
    injectors: Mapping[ObjectRef, _Candidate],
    secret: Object,
    *,
    is_in_the_input: bool,
) -> _Candidate | None:
    """Return the candidate that can fill the Secret, preferring long-running workloads and then injectors."""

    def can_fill(candidate: _Candidate) -> bool:
        if is_in_the_input:
            return candidate.may_update(secret)
        needed = {(reference.kind, reference.name) for reference in references(pod_spec_of(candidate.workload.obj))}
        return candidate.account.allows(secret, "create") and ("Secret", secret["metadata"]["name"]) not in needed

    def rank(candidate: _Candidate) -> tuple[bool, bool]:
        return candidate.workload.ref.kind == "Job", candidate not in injectors.values()

    return min((candidate for candidate in candidates if can_fill(candidate)), key=rank, default=None)


def _secret_to_fill(serving_port: ServingPort, secret: str, secret_in_input: Document | None) -> SecretToFill:
    existing_keys = list(secret_in_input.obj.get("data", {})) if secret_in_input else []
    keys = nonstandard_keys(serving_port, secret, existing_keys)
    return SecretToFill(
        secret_in_server_namespace(serving_port, secret),
        tuple(serving_port.hosts),
        keys,
        is_in_the_input=secret_in_input is not None,
    )


def _bundles_for_real_generator(
    serving_port: ServingPort, secret: str, injectors: Mapping[ObjectRef, _Candidate]
) -> list[BundleWrite]:
    """Return writes by which hookrace copies the CA from the Secret into each caBundle that no real program fills."""
    if not secret:
        return []
    return [
        BundleWrite(WRITTEN_BY_HOOKRACE, client_configs, from_secret=secret_in_server_namespace(serving_port, secret))
        for bundle_holder, client_configs in serving_port.tls_verifying_client_configs_by_holder
        if not (bundle_holder.ref in injectors and injectors[bundle_holder.ref].is_real)
    ]


def _expects_no_outside_injector(bundle_holder: Document, client_configs: Sequence[ClientConfig]) -> bool:
    """Return True if nothing suggests that a program outside the install fills the caBundle.

    A placeholder caBundle or a CA injection annotation would suggest such a program.
    """
    is_user_supplied_configuration = bundle_holder.ref.kind in CONFIGURATION_KINDS and bundle_holder.is_in_the_files
    has_a_bundle = any(client_config.ca_bundle for client_config in client_configs)
    return is_user_supplied_configuration and not has_a_bundle and not asks_for_injection(bundle_holder.obj)


def _first_expired_ca(manifest: Manifest, client_configs: Sequence[ClientConfig]) -> Misconfiguration | None:
    for client_config in client_configs:
        if fault := expired_ca(client_config):
            return misconfiguration_for(manifest, fault, [client_config])
    return None


def _exists_before(obj: Document, workload: Document) -> bool:
    """Return True if `obj` already exists when the workload runs.

    When a pre-install hook runs, only the chart's crds/ folder, earlier install stages and earlier hooks exist.
    """
    if not workload.hooks or {"sync", "post-install"} & set(workload.hooks):
        return True
    if obj.origin.is_in_crds_folder or obj.stage < workload.stage:
        return True
    return "pre-install" in obj.hooks and _hook_order(obj) <= _hook_order(workload)


def _hook_order(hook: Document) -> tuple[int, str]:
    """Return a sort key for hooks. Hooks in one sync wave start together, and Helm orders by weight and then name."""
    if hook.wave is not None:
        return hook.wave, ""
    weight = annotations_of(hook.obj).get("helm.sh/hook-weight", "")
    is_a_number = re.fullmatch(r"[-+]?[0-9]{1,18}", weight)
    return int(weight) if is_a_number else 0, hook.ref.name
