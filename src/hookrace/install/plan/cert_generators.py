"""Which of the input's programs makes a certificate at run time, as far as its RBAC tells."""

import re
from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

from hookrace.core.kube import CONFIGURATION_KINDS, Object, annotations_of, describe, name_of, reference
from hookrace.install.plan import certificate_faults as faults
from hookrace.install.plan.bundles import asks_for_injection, by_owner
from hookrace.install.plan.called_ports import Caller, Route
from hookrace.install.plan.draft import Draft
from hookrace.install.plan.model import BundleToFill, CertificateSource, ContainerRef, Fault, SecretToFill
from hookrace.install.plan.mounts import Mount, extra_keys, files_in
from hookrace.manifests import pem
from hookrace.manifests.manifest import Document
from hookrace.manifests.pod_templates import SERVING_KINDS, pod_of, references
from hookrace.manifests.rbac import Account, binds_cluster_admin, registrars


class _Program(NamedTuple):
    workload: Document
    ref: ContainerRef
    account: Account
    real: bool

    def may_write(self, obj: Object) -> bool:
        return self.account.may(obj, "update", "patch")


def arrange(draft: Draft, route: Route, secret: str, mounts: list[Mount]) -> CertificateSource:
    """For a certificate that is neither in the input nor asked of cert-manager."""
    own = draft.manifest.around(route.workload)
    is_meant = bool(registrars(own)) or binds_cluster_admin(own)
    programs = list(_programs(draft, route)) if is_meant else []
    injectors = {owner.ref: _injector(programs, owner) for owner, _ in by_owner(route)}
    likeliest = sorted(programs, key=lambda each: (each.workload.obj["kind"] == "Job", each not in injectors.values()))
    source: CertificateSource = "own" if draft.is_real(route.container) else "supplied"
    if secret:
        source = _fill_secret(draft, route, secret, mounts, likeliest, is_meant=any(injectors.values()))
    held = reference("v1", "Secret", secret, route.namespace)
    for owner, callers in by_owner(route):
        injector = injectors[owner.ref]
        if source == "missing" or (source == "own" and (not secret or (injector and injector.real))):
            continue
        if source == "own":
            supply_bundle(draft, owner, callers, held)
        elif injector and not injector.real:
            draft.work_of(injector.ref).bundles.append(_bundle(owner, callers))
            source = "program" if not secret else source
        elif not injector and is_meant and _is_left_without(draft, owner, callers):
            what = f"{describe(owner.obj)} has no caBundle, and no account of the input may update it."
            fix = f"Let the program that makes the certificate update {describe(owner.obj)}, by a ClusterRole."
            faults.report(draft, replace(route, callers=callers), Fault.of("may-not-inject", owner.obj), what, fix)
        elif not any(faults.has_an_expired_ca(draft, route, each) for each in callers):
            supply_bundle(draft, owner, callers, None)
    return source


def supply_bundle(draft: Draft, owner: Document, callers: list[Caller], secret: Object | None) -> None:
    draft.work_of(None).bundles.append(replace(_bundle(owner, callers), from_secret=secret))
    written = [each.client["caBundle"] for each in callers if each.client.get("caBundle")]
    if not written or not owner.is_in_the_files:
        draft.note(owner.obj, "hookrace fills its caBundle")
    else:
        why = "its key is not in the input" if any(map(pem.certificates, written)) else "it is a placeholder"
        draft.note(owner.obj, f"edited, so that its caBundle trusts the stand-in, because {why}")
    if owner.is_in_the_files:
        draft.rely_on_outside(owner.obj, "the input does not show that its caBundle fits the server's certificate")


def _fill_secret(
    draft: Draft, route: Route, name: str, mounts: list[Mount], programs: list[_Program], *, is_meant: bool
) -> CertificateSource:
    secret, shipped = (
        reference("v1", "Secret", name, route.namespace),
        draft.manifest.find("Secret", name, route.namespace),
    )

    def can_make(program: _Program) -> bool:
        if shipped:
            return program.may_write(secret)
        needs = {(needed.kind, needed.name) for needed in references(pod_of(program.workload.obj))}
        return program.account.may(secret, "create") and ("Secret", name) not in needs

    maker = next(filter(can_make, programs), None)
    if maker and maker.real:
        return "own"
    if not maker and is_meant and shipped and not files_in(shipped.obj):
        what = f"Secret {route.namespace}/{name} is empty, and no account of the input may update it."
        fix = f"Let the program that makes the certificate update Secret {name}."
        faults.report(draft, route, Fault.of("may-not-fill", shipped.obj), what, fix)
        return "missing"
    held = list(shipped.obj.get("data", {})) if shipped else []
    keys = extra_keys(route, [each for each in mounts if each.secret == name], held)
    _add(draft, maker.ref if maker else None, SecretToFill(secret, list(route.hosts), keys, bool(shipped)))
    if not maker:
        draft.note(secret, "hookrace issues a certificate into it")
        if route.workload.is_in_the_files:
            draft.rely_on_outside(route.workload.obj, "no Certificate or Secret of the input holds its certificate")
    return "program" if maker else "supplied"


def _add(draft: Draft, maker: ContainerRef | None, new: SecretToFill) -> None:
    """Several servers may share one certificate."""
    known = next((each for work in draft.work.values() for each in work.secrets if each.secret == new.secret), None)
    if known:
        known.dns_names.extend(each for each in new.dns_names if each not in known.dns_names)
    else:
        draft.work_of(maker).secrets.append(new)


def _bundle(owner: Document, callers: list[Caller]) -> BundleToFill:
    obj = reference(owner.obj["apiVersion"], owner.obj["kind"], name_of(owner.obj))
    return BundleToFill(obj, [name for each in callers for name in each.webhooks])


def _is_left_without(draft: Draft, owner: Document, callers: list[Caller]) -> bool:
    """A placeholder or an annotation would show that something outside the input fills it."""
    is_asked_for = asks_for_injection(owner.obj)
    is_a_configuration = owner.obj["kind"] in CONFIGURATION_KINDS and owner.is_in_the_files
    return is_a_configuration and not is_asked_for and not any(each.client.get("caBundle") for each in callers)


def _injector(programs: list[_Program], owner: Document) -> _Program | None:
    in_time = [program for program in programs if _exists_when_it_runs(owner, program.workload)]
    return next((program for program in in_time if program.may_write(owner.obj)), None)


def _exists_when_it_runs(owner: Document, workload: Document) -> bool:
    """A hook that runs before the install finds only the chart's crds/ folder, earlier parts and earlier hooks."""
    if not workload.hooks or {"sync", "post-install"} & set(workload.hooks):
        return True
    if owner.origin.in_crds or owner.stage < workload.stage:
        return True
    return "pre-install" in owner.hooks and _hook_order(owner) <= _hook_order(workload)


def _hook_order(hook: Document) -> tuple[int, str]:
    """Helm runs hooks by their weight and then by their name. Argo CD starts those of one wave together."""
    if hook.wave is not None:
        return hook.wave, ""
    weight = annotations_of(hook.obj).get("helm.sh/hook-weight", "")
    return int(weight) if re.fullmatch(r"[-+]?[0-9]{1,18}", weight) else 0, hook.ref.name


def _programs(draft: Draft, route: Route) -> Iterator[_Program]:
    """The server itself, the other workloads, and then the Jobs of an install, those that run first."""
    own = draft.manifest.around(route.workload)
    jobs = sorted(own.of_kind("Job"), key=lambda each: "pre-install" not in each.hooks)
    others = [each for each in own.of_kind(*SERVING_KINDS) if each.ref != route.workload.ref]
    for workload in [route.workload, *others, *jobs]:
        pod = pod_of(workload.obj)
        container = route.container if workload is route.workload else pod["containers"][0]
        ref = ContainerRef(workload.ref, container["name"])
        runs = workload.is_installed and workload.obj["spec"].get("replicas") != 0
        if runs and ref not in draft.certgens and ref not in draft.commands:
            yield _Program(workload, ref, Account.of(draft.manifest, workload.obj), draft.is_real(container))
