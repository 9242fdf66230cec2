"""Plans for a certificate that is generated at run time.

The generator is a program of the install that has the necessary RBAC permissions. If there is no such program, hookrace
generates the certificate.
"""

import re
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from hookrace.core.kube import CONFIGURATION_KINDS, Object, ObjectRef, annotations_of
from hookrace.install.plan.callers import Caller
from hookrace.install.plan.certificates.ca_bundles import asks_for_injection, expired_ca
from hookrace.install.plan.certificates.certificate_faults import MayNotFill, MayNotInject
from hookrace.install.plan.certificates.route_certificate import (
    BundleWrite,
    RouteCertificate,
    SecretWrite,
    locate,
    secret_in,
)
from hookrace.install.plan.certificates.secret_contents import files_in
from hookrace.install.plan.certificates.secret_mounts import nonstandard_keys
from hookrace.install.plan.install_facts import InstallFacts
from hookrace.install.plan.misconfiguration import Misconfiguration
from hookrace.install.plan.model import CertificateSource, Credentials, SecretToFill
from hookrace.install.plan.wiring.routes import Route
from hookrace.install.plan.workloads import ContainerRef
from hookrace.manifests.manifest import Document, Manifest
from hookrace.manifests.pod_templates import SERVING_KINDS, pod_spec_of, references
from hookrace.manifests.rbac import Account, binds_cluster_admin, roles_that_write_configurations


class _Candidate(NamedTuple):
    """A container that might generate the certificate or inject its CA."""

    workload: Document
    container: ContainerRef
    account: Account
    is_real: bool

    def may_update(self, obj: Object) -> bool:
        return self.account.may(obj, "update", "patch")


def plan_from_generator(facts: InstallFacts, route: Route, secret: str, *, mounts_early: bool) -> RouteCertificate:
    """Plan a certificate that is neither in the manifests nor requested from cert-manager. `secret` may be empty."""
    manifest, release = facts.manifest, facts.manifest.of_same_release_as(route.workload)
    release_may_write_webhooks = bool(roles_that_write_configurations(release)) or binds_cluster_admin(release)
    candidates = _candidates(facts, route) if release_may_write_webhooks else []
    injectors = _injectors(candidates, route)

    source: CertificateSource = "own" if facts.is_real(route.container) else "supplied"
    secret_write = None
    if secret:
        shipped = manifest.find("Secret", secret, route.namespace)
        generator = _generator(candidates, injectors, secret_in(route, secret), is_shipped=shipped is not None)
        if not generator and injectors and shipped and not files_in(shipped.obj):
            misconfiguration = locate(manifest, MayNotFill(shipped.obj), route.callers)
            return RouteCertificate(route, Credentials("missing", secret, mounts_early), [misconfiguration])
        if generator and generator.is_real:
            source = "own"
        else:
            source = "program" if generator else "supplied"
            secret_write = SecretWrite(
                generator.container if generator else None, _secret_to_fill(route, secret, shipped)
            )

    if source == "own":
        bundle_writes = _bundles_for_real_generator(route, secret, injectors)
        return RouteCertificate(route, Credentials(source, secret, mounts_early), bundle_writes=bundle_writes)

    bundle_writes, misconfigurations = [], []
    for owner, callers in route.verifying_callers_by_owner:
        injector = injectors.get(owner.ref)
        if injector and not injector.is_real:
            bundle_writes.append(BundleWrite(injector.container, callers))
            if not secret:
                source = "program"
        elif not injector and release_may_write_webhooks and _expects_no_outside_injector(owner, callers):
            misconfigurations.append(locate(manifest, MayNotInject(owner.obj), callers))
        elif expired := _first_expired_ca(manifest, callers):
            misconfigurations.append(expired)
        else:
            bundle_writes.append(BundleWrite(None, callers))
    credentials = Credentials(source, secret, mounts_early)
    return RouteCertificate(route, credentials, misconfigurations, bundle_writes, secret_write)


def _candidates(facts: InstallFacts, route: Route) -> list[_Candidate]:
    """Return the containers that may generate the certificate, the most likely first.

    The order is: the server, the other workloads of its release, pre-install hook Jobs, and other Jobs.
    """
    release = facts.manifest.of_same_release_as(route.workload)
    others = [workload for workload in release.of_kind(*SERVING_KINDS) if workload.ref != route.workload.ref]
    jobs = sorted(release.of_kind("Job"), key=lambda job: "pre-install" not in job.hooks)
    candidates = []
    for workload in [route.workload, *others, *jobs]:
        container = route.container if workload is route.workload else pod_spec_of(workload.obj)["containers"][0]
        ref = ContainerRef(workload.ref, container["name"])
        runs = workload.is_installed and workload.obj["spec"].get("replicas") != 0
        if runs and ref not in facts.certgens and ref not in facts.kubectl_arguments:
            account = Account.of(facts.manifest, workload.obj)
            candidates.append(_Candidate(workload, ref, account, facts.is_real(container)))
    return candidates


def _injectors(candidates: Sequence[_Candidate], route: Route) -> dict[ObjectRef, _Candidate]:
    """Map each webhook configuration, CRD or APIService to the first candidate that can write its caBundle."""
    injectors = {}
    for owner, _ in route.verifying_callers_by_owner:
        for candidate in candidates:
            if _exists_before(owner, candidate.workload) and candidate.may_update(owner.obj):
                injectors[owner.ref] = candidate
                break
    return injectors


def _generator(
    candidates: Sequence[_Candidate], injectors: Mapping[ObjectRef, _Candidate], secret: Object, *, is_shipped: bool
) -> _Candidate | None:
    """Return the candidate that can fill the Secret, preferring long-running workloads and then injectors."""

    def can_fill(candidate: _Candidate) -> bool:
        if is_shipped:
            return candidate.may_update(secret)
        needed = {(reference.kind, reference.name) for reference in references(pod_spec_of(candidate.workload.obj))}
        return candidate.account.may(secret, "create") and ("Secret", secret["metadata"]["name"]) not in needed

    def rank(candidate: _Candidate) -> tuple[bool, bool]:
        return candidate.workload.ref.kind == "Job", candidate not in injectors.values()

    return min((candidate for candidate in candidates if can_fill(candidate)), key=rank, default=None)


def _secret_to_fill(route: Route, secret: str, shipped: Document | None) -> SecretToFill:
    shipped_keys = list(shipped.obj.get("data", {})) if shipped else []
    keys = nonstandard_keys(route, secret, shipped_keys)
    return SecretToFill(secret_in(route, secret), tuple(route.hosts), keys, shipped=shipped is not None)


def _bundles_for_real_generator(
    route: Route, secret: str, injectors: Mapping[ObjectRef, _Candidate]
) -> list[BundleWrite]:
    """Return writes by which hookrace copies the CA from the Secret into each caBundle that no real program fills."""
    if not secret:
        return []
    return [
        BundleWrite(None, callers, from_secret=secret_in(route, secret))
        for owner, callers in route.verifying_callers_by_owner
        if not (owner.ref in injectors and injectors[owner.ref].is_real)
    ]


def _expects_no_outside_injector(owner: Document, callers: Sequence[Caller]) -> bool:
    """Return True if nothing suggests that a program outside the install fills the caBundle.

    A placeholder caBundle or a CA injection annotation would suggest such a program.
    """
    is_user_supplied_configuration = owner.ref.kind in CONFIGURATION_KINDS and owner.is_in_the_files
    has_a_bundle = any(caller.ca_bundle for caller in callers)
    return is_user_supplied_configuration and not has_a_bundle and not asks_for_injection(owner.obj)


def _first_expired_ca(manifest: Manifest, callers: Sequence[Caller]) -> Misconfiguration | None:
    for caller in callers:
        if fault := expired_ca(caller):
            return locate(manifest, fault, [caller])
    return None


def _exists_before(obj: Document, workload: Document) -> bool:
    """Return True if `obj` already exists when the workload runs.

    When a pre-install hook runs, only the chart's crds/ folder, earlier install stages and earlier hooks exist.
    """
    if not workload.hooks or {"sync", "post-install"} & set(workload.hooks):
        return True
    if obj.origin.in_crds or obj.stage < workload.stage:
        return True
    return "pre-install" in obj.hooks and _hook_order(obj) <= _hook_order(workload)


def _hook_order(hook: Document) -> tuple[int, str]:
    """Return a sort key for hooks. Hooks in one sync wave start together, and Helm orders by weight and then name."""
    if hook.wave is not None:
        return hook.wave, ""
    weight = annotations_of(hook.obj).get("helm.sh/hook-weight", "")
    is_a_number = re.fullmatch(r"[-+]?[0-9]{1,18}", weight)
    return int(weight) if is_a_number else 0, hook.ref.name
