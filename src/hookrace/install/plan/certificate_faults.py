"""Where a server's certificate contradicts the rest of the input: `wrong-certificate`."""

import json
from collections.abc import Sequence
from dataclasses import replace

from hookrace.core.kube import Object, annotations_of, describe, dig, name_of, namespace_of
from hookrace.core.labels import DIRECT_INJECTION, INJECT_FROM, INJECT_FROM_SECRET
from hookrace.install.plan.bundles import asks_for_injection, may_fill_bundles
from hookrace.install.plan.called_ports import Caller, Route
from hookrace.install.plan.draft import Draft
from hookrace.install.plan.issuers import (
    certificates_in,
    chain_of,
    covers,
    id_of,
    meant_issuer,
    missing_issuer,
    obstacle_to,
)
from hookrace.install.plan.model import Contradiction, Fault
from hookrace.manifests import pem
from hookrace.manifests.manifest import Document
from hookrace.manifests.pod_templates import pod_of
from hookrace.manifests.strategic_merge import patch_for


def lacks_its_issuer(draft: Draft, route: Route, certificate: Object) -> bool:
    """True if the Certificate is never issued, by its own fault or that of a Certificate or an issuer above it."""
    chain, lacks = chain_of(id_of(certificate), draft.signers), False
    for each in certificates_in(draft):
        if id_of(each) not in chain:
            continue
        if obstacle := obstacle_to(draft, each):
            report(draft, route, obstacle.fault, obstacle.what, obstacle.fix, *obstacle.patches)
            return True
        if not (meant := meant_issuer(draft, each)):
            continue
        lacks = True
        what = f"Certificate {id_of(each)} asks for {missing_issuer(each)}, so it is never issued"
        if namespace_of(meant) in ("", namespace_of(each)):
            fault = Fault.of("issuer-missing", each, asked=missing_issuer(each), meant=describe(meant))
            fix = f"Set its issuerRef to kind: {meant['kind']} and name: {name_of(meant)}."
            patch = patch_for(each, {"spec": {"issuerRef": {"kind": meant["kind"], "name": name_of(meant)}}})
            report(draft, route, fault, f"{what}: the input has {describe(meant)}.", fix, patch)
        else:
            fix = f"Put {describe(meant)} in namespace {namespace_of(each)}."
            fault = Fault.of("issuer-elsewhere", each, asked=missing_issuer(each), namespace=namespace_of(meant))
            report(draft, route, fault, f"{what}: that Issuer is in namespace {namespace_of(meant)}.", fix)
    return lacks


def check_names(draft: Draft, route: Route, certificate: Object) -> None:
    spec = certificate["spec"]
    names, usages = spec.get("dnsNames", []), spec.get("usages", [])
    if missing := [each for each in route.hosts if not covers(names, each)]:
        patch = patch_for(certificate, {"spec": {"dnsNames": [*names, *missing]}})
        if wrong := [each for each in missing if not covers(names, draft.misnamed.get(each, each))]:
            listed = ", ".join(wrong)
            what = f"Certificate {id_of(certificate)} lacks the DNS name {listed}, which the API server checks."
            fault = Fault.of("dns-name-missing", certificate, ",".join(wrong), names=listed)
            report(draft, route, fault, what, f"Add {listed} to its dnsNames.", patch, hosts=wrong)
        else:
            for each in draft.contradictions:  # calling the right Service needs the right name too
                if each.id == "wrong-service" and set(each.callers) & set(route.keys):
                    each.patches.append(patch)
    if "client auth" in usages and not {"server auth", "any"} & set(usages):
        what = f"Certificate {id_of(certificate)} is for client auth alone, so no caller takes it from a server."
        patch = patch_for(certificate, {"spec": {"usages": [*usages, "server auth"]}})
        report(draft, route, Fault.of("client-auth-only", certificate), what, "Add server auth to its usages.", patch)


def may_serve_another(draft: Draft, route: Route, certificate: Object) -> bool:
    """Nothing ties the Certificate to the webhooks, and the server could make one of its own for them."""
    names = certificate["spec"].get("dnsNames", [])
    return not any(
        covers(names, draft.misnamed.get(each, each)) or covers(names, each) for each in route.hosts
    ) and all(
        may_fill_bundles(draft, each.owner)
        and not {INJECT_FROM, INJECT_FROM_SECRET} & annotations_of(each.owner.obj).keys()
        for each in route.verifying
    )


def fills_another_secret(draft: Draft, route: Route, certificate: Object, mounted: str) -> bool:
    """For a server that does not mount the Certificate's Secret, and cannot start without `mounted`."""
    written = certificate["spec"]["secretName"]
    provided = any(each["spec"]["secretName"] == mounted for each in certificates_in(draft))
    read_otherwise = f'"{written}"' in (said := json.dumps(pod_of(route.workload.obj))) or f"={written}" in said
    if not mounted or provided or read_otherwise or draft.manifest.find("Secret", mounted, route.namespace):
        return False
    server = describe(route.workload.obj)
    what = (
        f"Certificate {id_of(certificate)} fills Secret {written}, but {server} mounts {mounted}, which nothing fills."
    )
    fault = Fault.of("secret-not-mounted", certificate, mounted, written=written, server=server)
    patch = patch_for(certificate, {"spec": {"secretName": mounted}})
    report(draft, route, fault, what, f"Set its secretName to {mounted}.", patch)
    return True


def is_issued_elsewhere(draft: Draft, route: Route, secret: str) -> bool:
    """For a Secret that no Certificate beside the server fills."""
    for each in certificates_in(draft):
        copied = dig(each, "spec", "secretTemplate", "annotations")  # which is how replicators are asked
        names = each["spec"].get("dnsNames", [])
        if each["spec"]["secretName"] == secret and not copied and any(covers(names, host) for host in route.hosts):
            what = f"Certificate {id_of(each)} fills Secret {secret} in another namespace than the server's."
            fault = Fault.of("in-another-namespace", each, secret=secret)
            report(draft, route, fault, what, f"Put it and its Issuer in namespace {route.namespace}.")
            return True
    return False


def check_static(draft: Draft, route: Route, secret: Document, files: dict[str, str]) -> bool:
    """For a Secret that holds the certificate itself. True if something is wrong with it."""
    chain = pem.certificates(files["tls.crt"])
    subject = f"The certificate in Secret {route.namespace}/{name_of(secret.obj)}"
    names = pem.dns_names(chain[0])
    if wrong := [
        each for each in route.hosts if not covers(names, each) and not covers(names, draft.misnamed.get(each, each))
    ]:
        listed = ", ".join(wrong)
        what = f"{subject} lacks the DNS name {listed}, which the API server checks."
        fault = Fault.of("issued-without-dns-name", secret.obj, ",".join(wrong), names=listed)
        report(draft, route, fault, what, f"Make it with {listed} among its alternative names.", hosts=wrong)
        return True
    if pem.has_expired(chain[0]):
        day = f"{pem.expiry(chain[0]):%Y-%m-%d}"
        fault, what = Fault.of("expired", secret.obj, day=day), f"{subject} expired on {day}."
        report(draft, route, fault, what, "Make a new one, or have cert-manager issue and renew it.")
        return True
    before = len(draft.contradictions)
    for caller in route.verifying:
        owner, annotations, bundle = caller.owner.obj, annotations_of(caller.owner.obj), caller.client.get("caBundle")
        fix = "Fill caBundle from the CA that signs this certificate. In a chart, call genCA once for both."
        if annotations.get(INJECT_FROM_SECRET) == f"{route.namespace}/{name_of(secret.obj)}":
            what = f"{describe(owner)} takes its caBundle from {describe(secret.obj)}, which lacks {DIRECT_INJECTION}."
            fix = f'Annotate that Secret with {DIRECT_INJECTION}: "true".'
            name, broken = "secret-withheld", annotations_of(secret.obj).get(DIRECT_INJECTION) != "true"
        elif asks_for_injection(owner):
            continue
        elif bundle:
            what = f"{subject} is not signed by a CA in the caBundle of {describe(owner)}."
            name, broken = (
                "signed-by-another-ca",
                bool(cas := pem.certificates(bundle)) and not pem.is_trusted(chain, cas),
            )
        else:
            what = f"{describe(owner)} has no caBundle, and nothing injects one."
            name, broken = "ca-bundle-empty", True
        if broken:
            report(draft, replace(route, callers=[caller]), Fault.of(name, secret.obj, describe(owner)), what, fix)
    return len(draft.contradictions) > before


def works_as_it_is(route: Route, files: dict[str, str]) -> bool:
    """Whether the certificate and the caBundles in the files need nothing from anyone."""
    chain = pem.certificates(files["tls.crt"])
    return (
        not pem.has_expired(chain[0])
        and all(covers(pem.dns_names(chain[0]), each) for each in route.hosts)
        and all(pem.is_trusted(chain, pem.certificates(each.client.get("caBundle"))) for each in route.verifying)
    )


def has_an_expired_ca(draft: Draft, route: Route, caller: Caller) -> bool:
    """For a caBundle whose key is not in the input. No certificate could pass under it."""
    cas = pem.certificates(caller.client.get("caBundle"))
    if not cas or not all(map(pem.has_expired, cas)):
        return False
    day, owner = f"{max(map(pem.expiry, cas)):%Y-%m-%d}", caller.owner.obj
    what = f"The CA in the caBundle of {describe(owner)} expired on {day}."
    fix = "Make a new CA and certificate, or have cert-manager issue and renew them."
    report(draft, replace(route, callers=[caller]), Fault.of("ca-expired", owner), what, fix)
    return True


def report(
    draft: Draft, route: Route, fault: Fault, what: str, fix: str, *patches: Object, hosts: Sequence[str] = ()
) -> None:
    """It concerns the callers of these hosts, or else all of the route's."""
    ref = fault.obj
    located = draft.manifest.find(ref.kind, ref.name, ref.namespace, ref.group) or route.workload
    keys = [
        each.key
        for each in route.callers
        if each.key and (not hosts or f"{each.client['service']['name']}.{route.namespace}.svc" in hosts)
    ]
    draft.contradict(
        Contradiction("wrong-certificate", fault, what, fix, keys, located.file, located.line, patches=[*patches])
    )
