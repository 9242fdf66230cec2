"""Where each server's certificate comes from, and who has its callers trust that."""

from dataclasses import replace

from hookrace.core.kube import Object, annotations_of, describe, namespace_of, reference
from hookrace.core.labels import INJECT_FROM, INJECT_FROM_SECRET
from hookrace.install.plan import cert_generators
from hookrace.install.plan import certificate_faults as faults
from hookrace.install.plan.bundles import asks_for_injection, by_owner, is_left_to_cert_manager, may_fill_bundles
from hookrace.install.plan.called_ports import Route
from hookrace.install.plan.draft import Draft
from hookrace.install.plan.issuers import SELF_SIGNED, certificates_in, covers, id_of
from hookrace.install.plan.model import Credentials, Fault
from hookrace.install.plan.mounts import Mount, files_in, likeliest_secret, mounts_of
from hookrace.manifests import pem
from hookrace.manifests.pod_templates import is_workload, pod_of, references


def credentials_for(draft: Draft, route: Route) -> Credentials:
    if route.added:
        _keep_expired_cas(draft, route)
    if route.added or not route.verifying:
        return Credentials("supplied")
    mounts = mounts_of(route)
    if certificate := _own_certificate(draft, route, mounts):
        return _from_cert_manager(draft, route, certificate, mounts)
    created = [
        each.secret["metadata"]["name"]
        for each in draft.certgens.values()
        if each.hosts and namespace_of(each.secret) == route.namespace
    ]
    secret = next((each.secret for each in mounts if each.secret in created and each.paths), "")
    secret = secret or likeliest_secret(mounts, any_will_do=draft.is_real(route.container))
    in_file = draft.manifest.find("Secret", secret, route.namespace)
    files = files_in(in_file.obj) if in_file else {}
    if in_file and pem.certificates(files.get("tls.crt")) and "tls.key" in files:
        may_be_replaced = any(may_fill_bundles(draft, each.owner) for each in route.verifying)
        if faults.works_as_it_is(route, files):
            return Credentials("static", secret)
        if not may_be_replaced:
            if not faults.check_static(draft, route, in_file, files):
                _trust_from(draft, route, secret, unless=INJECT_FROM_SECRET)
            return Credentials("static", secret)
    early = bool(in_file) or any(each.is_optional for each in mounts if each.secret == secret)
    if unused := [each for each in created if each == secret or not _is_mounted(draft, each)]:
        return _from_certgen(draft, route, secret, unused, early=early or not secret)
    if secret and not in_file and faults.is_issued_elsewhere(draft, route, secret):
        return Credentials("missing", secret)
    return Credentials(cert_generators.arrange(draft, route, secret, mounts), secret, early)


def _keep_expired_cas(draft: Draft, route: Route) -> None:
    """A stand-in for a server elsewhere is otherwise trusted by a new one."""
    bundles = draft.work_of(None).bundles
    for caller in route.verifying:
        is_injected = asks_for_injection(caller.owner.obj)
        if not (is_injected or may_fill_bundles(draft, caller.owner)) and faults.has_an_expired_ca(
            draft, route, caller
        ):
            at = next(
                at
                for at, each in enumerate(bundles)
                if (each.owner, each.webhooks) == (caller.owner.obj, caller.webhooks)
            )
            bundles[at] = replace(bundles[at], keeps_its_ca=True)


def _from_cert_manager(draft: Draft, route: Route, certificate: Object, mounts: list[Mount]) -> Credentials:
    secret = certificate["spec"]["secretName"]
    is_never_issued = faults.lacks_its_issuer(draft, route, certificate)
    faults.check_names(draft, route, certificate)
    for owner, callers in by_owner(route):
        if not is_left_to_cert_manager(draft, owner, callers, certificate) and not owner.origin.live:
            cert_generators.supply_bundle(draft, owner, callers, reference("v1", "Secret", secret, route.namespace))
    if is_never_issued:
        return Credentials("missing", secret)
    if not any(each.secret == secret for each in mounts):
        required = likeliest_secret([each for each in mounts if each.paths and not each.is_optional])
        if faults.fills_another_secret(draft, route, certificate, required):
            return Credentials("missing", required)
    early = any(each.is_optional for each in mounts if each.secret == secret)
    early |= bool(draft.manifest.find("Secret", secret, route.namespace))
    if draft.brings_issuer:
        draft.note(certificate, "the install's own cert-manager serves it, and not the stand-in issuer")
        return Credentials("own", secret, early)
    return Credentials("cert-manager", secret, early, draft.signers[id_of(certificate)] == SELF_SIGNED)


def _from_certgen(draft: Draft, route: Route, mounted: str, created: list[str], *, early: bool) -> Credentials:
    if mounted and mounted not in created:
        server = describe(route.workload.obj)
        what = f"kube-webhook-certgen fills Secret {created[0]}, but {server} mounts {mounted}, which nothing fills."
        fault = Fault.of("secret-not-created", route.workload.obj, mounted)
        faults.report(draft, route, fault, what, f"Give its Jobs --secret-name={mounted}.")
        return Credentials("missing", mounted)
    secret = mounted or created[0]
    if all(each.hosts for each in draft.certgens.values()):  # none of them patches
        _trust_from(draft, route, secret, unless="")
    return Credentials("program", secret, early and bool(mounted))


def _trust_from(draft: Draft, route: Route, secret: str, *, unless: str) -> None:
    """`unless` is an annotation by which the input sees to that itself."""
    for owner, callers in by_owner(route):
        if unless not in annotations_of(owner.obj):
            cert_generators.supply_bundle(draft, owner, callers, reference("v1", "Secret", secret, route.namespace))


def _is_mounted(draft: Draft, secret: str) -> bool:
    pods = [pod_of(each) for each in draft.objects() if is_workload(each)]
    return any((needed.kind, needed.name) == ("Secret", secret) for pod in pods for needed in references(pod))


def _own_certificate(draft: Draft, route: Route, mounts: list[Mount]) -> Object | None:
    injected = {annotations_of(each.owner.obj).get(INJECT_FROM) for each in route.verifying}
    likeliest = likeliest_secret(mounts)

    def clues(certificate: Object) -> tuple[bool, ...]:
        spec = certificate["spec"]
        host, only_signs = route.hosts[0], spec.get("isCA") and not spec.get("dnsNames")
        valid = any(covers(spec.get("dnsNames", []), each) for each in (host, draft.misnamed.get(host, host)))
        # What is injected may be the CA's Certificate rather than the server's.
        named = id_of(certificate) in injected and not only_signs
        mounted = any(each.secret == spec["secretName"] for each in mounts)
        usual = spec["secretName"] == likeliest and not only_signs
        return valid and mounted, named and mounted, valid, usual, named and not mounts

    nearby = [each for each in certificates_in(draft) if namespace_of(each) == route.namespace]
    best = max((each for each in nearby if any(clues(each))), key=clues, default=None)
    is_mounted = best and best["spec"]["secretName"] == likeliest
    return best if best and (is_mounted or not faults.may_serve_another(draft, route, best)) else None
