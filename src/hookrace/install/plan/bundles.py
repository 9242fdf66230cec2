"""Whether what fills each caBundle can vouch for the server's Certificate."""

import re
from typing import NamedTuple

from hookrace.core.kube import Object, annotations_of, describe, dig, group_of, namespace_of
from hookrace.core.labels import DIRECT_INJECTION, INJECT_FROM, INJECT_FROM_SECRET
from hookrace.install.plan.called_ports import Caller, Route
from hookrace.install.plan.draft import Draft
from hookrace.install.plan.issuers import OUTSIDE, certificates_in, id_of, root_of
from hookrace.install.plan.model import Contradiction, Fault
from hookrace.manifests import pem
from hookrace.manifests.manifest import Document
from hookrace.manifests.rbac import binds_cluster_admin, roles_that_write
from hookrace.manifests.strategic_merge import patch_for

_NAMESPACE = re.compile(r"[a-z0-9]([-a-z0-9]*[a-z0-9])?")


class _Problem(NamedTuple):
    fault: Fault
    what: str
    fix: str = ""  # if it is not the usual one


def by_owner(route: Route) -> list[tuple[Document, list[Caller]]]:
    owners = {each.owner.ref: each.owner for each in route.verifying}
    return [(owner, [each for each in route.verifying if each.owner.ref == ref]) for ref, owner in owners.items()]


def asks_for_injection(owner: Object) -> bool:
    """By an annotation, of cert-manager or of any other injector."""
    return any("inject" in key for key in annotations_of(owner))


def may_fill_bundles(draft: Draft, owner: Document) -> bool:
    """Whether the input lets a program of its own, such as the server or a Job, write the caBundle."""
    if not owner.is_in_the_files:
        return True
    own = draft.manifest.around(owner)
    roles = roles_that_write(own, group_of(owner.obj), f"{owner.obj['kind'].lower()}s")
    return binds_cluster_admin(own) or any(each.obj["kind"] == "ClusterRole" for each in roles)


def is_left_to_cert_manager(draft: Draft, owner: Document, callers: list[Caller], certificate: Object) -> bool:
    """Whether the input says how its callers come to trust the Certificate, rightly or wrongly."""
    source, keys = _source(draft, owner.obj), [each.key for each in callers if each.key]
    if problem := _problem(draft, owner, [each.client for each in callers], certificate):
        fix = problem.fix or f"Annotate {describe(owner.obj)} with {INJECT_FROM}: {id_of(certificate)}."
        what = f"{describe(owner.obj)} {problem.what}."
        found = Contradiction("wrong-certificate", problem.fault, what, fix, keys, owner.file, owner.line)
        found.patches.append(_mending(owner.obj, certificate, source if problem.fix else None))
        draft.contradict(found)
    return bool(problem or (source and root_of(draft, source) == root_of(draft, certificate)))


def _mending(owner: Object, certificate: Object, withheld: Object | None) -> Object:
    """`withheld` is the right source, whose Secret only lacks the permission."""
    if withheld:
        return patch_for(withheld, {"spec": {"secretTemplate": {"annotations": {DIRECT_INJECTION: "true"}}}})
    stale = {INJECT_FROM_SECRET: None} if INJECT_FROM_SECRET in annotations_of(owner) else {}
    fixed = [each["name"] for each in owner.get("webhooks", []) if each["clientConfig"].get("caBundle")]
    cleared = {"webhooks": [{"name": each, "clientConfig": {"caBundle": None}} for each in fixed]} if fixed else {}
    return patch_for(owner, {"metadata": {"annotations": stale | {INJECT_FROM: id_of(certificate)}}} | cleared)


def _source(draft: Draft, owner: Object) -> Object | None:
    """The input's Certificate that the owner's annotation leads to."""
    annotations = annotations_of(owner)
    for each in certificates_in(draft):
        secret = f"{namespace_of(each)}/{each['spec']['secretName']}"
        if annotations.get(INJECT_FROM) == id_of(each) or annotations.get(INJECT_FROM_SECRET) == secret:
            return each
    return None


def _problem(draft: Draft, document: Document, clients: list[Object], certificate: Object) -> _Problem | None:
    owner = document.obj

    def fault(name: str, source: str = "") -> Fault:
        return Fault.of(name, owner, served=id_of(certificate), source=source)

    annotations, source = annotations_of(owner), _source(draft, owner)
    root, served = root_of(draft, certificate), f"Certificate {id_of(certificate)}"
    unknown = root.startswith(OUTSIDE)  # so something outside the input may hold its CA
    if source:
        if root_of(draft, source) != root and not (unknown and root_of(draft, source).startswith(OUTSIDE)):
            what = f"takes its caBundle from Certificate {id_of(source)}, whose CA did not sign the server's {served}"
            return _Problem(fault("injects-another-ca", id_of(source)), what)
        if annotations.get(INJECT_FROM) != id_of(source) and not _allows_injection(draft, source):
            fix = f'Add {DIRECT_INJECTION}: "true" to the secretTemplate annotations of Certificate {id_of(source)}.'
            what = f"takes its caBundle from Secret {annotations[INJECT_FROM_SECRET]}, which lacks {DIRECT_INJECTION}"
            return _Problem(fault("injection-not-allowed", annotations[INJECT_FROM_SECRET]), what, fix)
        return None
    if named := annotations.get(INJECT_FROM) or annotations.get(INJECT_FROM_SECRET):
        namespace, slash, _ = named.partition("/")
        elsewhere = slash and _NAMESPACE.fullmatch(namespace) and namespace != namespace_of(certificate)
        if unknown and (elsewhere or INJECT_FROM not in annotations):
            return None
        what = f"takes its caBundle from {named}, which the input does not have: the server's is {served}"
        return _Problem(fault("injection-source-missing", named), what)
    if may_fill_bundles(draft, document) or asks_for_injection(owner):
        return None
    bundles = [each.get("caBundle") for each in clients]
    if not all(bundles):
        return _Problem(fault("not-injected"), f"has no caBundle, and nothing injects the CA of {served}")
    if not unknown and all(map(pem.certificates, bundles)):
        what = f"has a fixed caBundle, but the CA of {served} is made only when it is installed"
        return _Problem(fault("ca-bundle-fixed"), what)
    return None


def _allows_injection(draft: Draft, certificate: Object) -> bool:
    secret = draft.manifest.find("Secret", certificate["spec"]["secretName"], namespace_of(certificate))
    given = dig(certificate, "spec", "secretTemplate", "annotations", default={})
    return bool((given | (annotations_of(secret.obj) if secret else {})).get(DIRECT_INJECTION) == "true")
