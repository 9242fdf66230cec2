"""Who signs each of the input's Certificates."""

import base64
import re
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from hookrace.core.kube import Object, annotations_of, describe, dig, group_of, name_of, namespace_of
from hookrace.core.labels import INJECT_FROM
from hookrace.install.plan.cert_manager_validation import GROUP, refusals
from hookrace.install.plan.draft import Draft
from hookrace.install.plan.model import Fault
from hookrace.manifests import pem
from hookrace.manifests.pod_templates import containers_of, is_workload, pod_of
from hookrace.manifests.strategic_merge import patch_for

# A signer is one of these, or else the namespace/name of its CA's own Certificate.
SELF_SIGNED = "self-signed"
OUTSIDE = "Outside"  # followed by /KIND/NAME of an issuer elsewhere
NOBODY = "nobody"  # cert-manager never issues the Certificate
_USUAL_NAMESPACE = "cert-manager"
_NAMESPACE_FLAG = re.compile(r"--cluster-resource-namespace[= ](\S+)")
_CLUSTER_INTERNAL = re.compile(r"[^.]+|.*\.(svc|local)")


class Obstacle(NamedTuple):
    """Why cert-manager never issues a Certificate."""

    fault: Fault
    what: str
    fix: str
    patches: Sequence[Object] = ()


def certificates_in(draft: Draft) -> list[Object]:
    return [each for each in draft.objects("Certificate") if group_of(each) == GROUP]


def id_of(certificate: Object) -> str:
    return f"{namespace_of(certificate)}/{name_of(certificate)}"


def covers(dns_names: Sequence[str], host: str) -> bool:
    return any(str(each).lower() in (host, f"*.{host.partition('.')[2]}") for each in dns_names)


def find_signers(draft: Draft) -> None:
    """The stand-in issuer cannot tell an Issuer that is yet to come from one that is outside the input."""
    for certificate in certificates_in(draft):
        issuer = _issuer(draft, certificate) or meant_issuer(draft, certificate)
        if obstacle := obstacle_to(draft, certificate):
            draft.signers[id_of(certificate)] = NOBODY
            draft.note(certificate, f"the stand-in issuer does not issue it. {obstacle.what.removesuffix('.')}")
        else:
            draft.signers[id_of(certificate)] = _signer(draft, certificate, issuer)


def obstacle_to(draft: Draft, certificate: Object) -> Obstacle | None:
    """A fault of the Certificate itself, or of its issuer in the input."""
    issuer = _issuer(draft, certificate)
    if refused := refusal_of(certificate) or (issuer and refusal_of(issuer)):
        return refused
    if issuer and "acme" in issuer["spec"]:
        return _obstacle_of_acme(draft, certificate, issuer)
    return _obstacle_of_a_ca(draft, certificate, issuer) if issuer and "ca" in issuer["spec"] else None


def refusal_of(obj: Object) -> Obstacle | None:
    if not (reasons := refusals(obj)):
        return None
    what = f"cert-manager refuses {describe(obj)}: {'; '.join(reasons)}."
    return Obstacle(Fault.of("refused-by-cert-manager", obj), what, f"Correct that in {describe(obj)}.")


def cluster_resource_namespace(draft: Draft) -> str | None:
    """Where cert-manager looks for a ClusterIssuer's Secrets. None if the input installs it and does not say."""
    for workload in filter(is_workload, draft.objects()):
        for container in containers_of(pod_of(workload)):
            flag = _NAMESPACE_FLAG.search(" ".join([*container.get("command", []), *container.get("args", [])]))
            if flag and "cert-manager" in f"{container['name']} {container.get('image')}":
                return namespace_of(workload) if flag[1].startswith("$(") else flag[1]
    is_installed = any(dig(crd, "spec", "group") == GROUP for crd in draft.objects("CustomResourceDefinition"))
    return None if is_installed else _USUAL_NAMESPACE


def chain_of(certificate: str, signers: Mapping[str, str]) -> list[str]:
    """It, and then the Certificate of each CA above it that the input has."""
    chain = [certificate]
    while (above := signers.get(chain[-1], "")) in signers and above not in chain:
        chain.append(above)
    return chain


def root_of(draft: Draft, certificate: Object) -> str:
    """Two Certificates have the same `ca.crt` if this is the same. It starts with OUTSIDE if the input lacks it."""
    top = chain_of(id_of(certificate), draft.signers)[-1]
    if draft.signers[top] == NOBODY:  # the CA that it is meant to have, so that one fault is not reported as two
        blocked = next(other for other in certificates_in(draft) if id_of(other) == top)
        source = _ca_source(draft, _issuer(draft, blocked))
        if source and source["kind"] == "Certificate" and not _needs_itself(draft, blocked):
            return root_of(draft, source)
    return top if draft.signers[top] in (SELF_SIGNED, NOBODY) else draft.signers[top]


def names_trusted_by(draft: Draft, owner: Object) -> list[str]:
    """Those of the self-signed Certificate that its caBundle is injected from. It can then trust no other server."""
    for each in certificates_in(draft):
        is_a_leaf = not each["spec"].get("isCA") and "selfSigned" in dig(_issuer(draft, each), "spec", default={})
        if is_a_leaf and id_of(each) == annotations_of(owner).get(INJECT_FROM):
            return list(each["spec"].get("dnsNames", []))
    return []


def meant_issuer(draft: Draft, certificate: Object) -> Object | None:
    """The input's own, where `issuerRef` only just misses it."""
    if _issuer(draft, certificate) or dig(certificate, "spec", "issuerRef", "group") not in (None, "", GROUP):
        return None
    kind, name = _reference(certificate)
    used = [_issuer(draft, each) for each in certificates_in(draft)]
    for issuer in _issuers(draft):
        usable = namespace_of(issuer) in ("", namespace_of(certificate))
        if issuer not in used and (name_of(issuer) == name or (usable and kind == issuer["kind"] == "Issuer")):
            return issuer
    return None


def missing_issuer(certificate: Object) -> str:
    return "/".join(_reference(certificate))


def _issuers(draft: Draft) -> list[Object]:
    return [each for each in draft.objects("Issuer", "ClusterIssuer") if group_of(each) == GROUP]


def _reference(certificate: Object) -> tuple[str, str]:
    ref = dig(certificate, "spec", "issuerRef")
    return dig(ref, "kind") or "Issuer", str(dig(ref, "name"))


def _issuer(draft: Draft, certificate: Object) -> Object | None:
    homes = ("", namespace_of(certificate))
    named = (each for each in _issuers(draft) if (each["kind"], name_of(each)) == _reference(certificate))
    return next((each for each in named if namespace_of(each) in homes), None)


def _ca_source(draft: Draft, issuer: Object | None) -> Object | None:
    """The Certificate that fills a CA issuer's Secret, or else that Secret itself.

    For a ClusterIssuer it may be in a namespace where cert-manager does not look, if the right one has none.
    """
    if issuer is None or not (name := dig(issuer, "spec", "ca", "secretName")):
        return None
    sources = [other for other in certificates_in(draft) if other["spec"]["secretName"] == name]
    sources += [secret for secret in draft.objects("Secret") if name_of(secret) == name]
    home = namespace_of(issuer) or cluster_resource_namespace(draft)
    at_home = [source for source in sources if namespace_of(source) == home]
    return next(iter(at_home or ([] if namespace_of(issuer) else sources)), None)


def _obstacle_of_a_ca(draft: Draft, certificate: Object, issuer: Object) -> Obstacle | None:
    if not (source := _ca_source(draft, issuer)):
        return None
    secret, home = issuer["spec"]["ca"]["secretName"], namespace_of(issuer) or cluster_resource_namespace(draft)
    idle = f"{describe(issuer)} never signs anything"
    if _needs_itself(draft, certificate):
        what = f"{idle}: its CA, in Secret {secret}, can be issued only after {describe(issuer)} has that CA."
        fix = f"Have a SelfSigned Issuer sign Certificate {id_of(source)}."
        return Obstacle(Fault.of("ca-needs-itself", issuer), what, fix)
    if home and namespace_of(source) != home:
        what = (
            f"{idle}: its CA, Secret {secret}, is in namespace {namespace_of(source)}, "
            f"but cert-manager looks for a ClusterIssuer's Secret only in namespace {home}."
        )
        fix = (
            f"Use an Issuer in namespace {namespace_of(source)}, or move the CA to namespace {home}. If your "
            f"cert-manager runs with --cluster-resource-namespace={namespace_of(source)}, accept this finding."
        )
        return Obstacle(Fault.of("ca-in-another-namespace", issuer), what, fix)
    if source["kind"] == "Certificate" and not source["spec"].get("isCA"):
        what = f"{idle}: Certificate {id_of(source)}, which fills its Secret {secret}, is not a CA."
        fix, patch = f"Set isCA: true on Certificate {id_of(source)}.", patch_for(source, {"spec": {"isCA": True}})
        return Obstacle(Fault.of("not-a-ca", source), what, fix, [patch])
    if source["kind"] == "Secret" and _cannot_sign(source):
        what = f"{idle}: Secret {id_of(source)} does not hold a CA certificate in tls.crt with its key in tls.key."
        return Obstacle(Fault.of("not-a-ca", source), what, "Put a CA's certificate and key under those two names.")
    return None


def _needs_itself(draft: Draft, certificate: Object) -> bool:
    above: list[Object] = []
    source = _ca_source(draft, _issuer(draft, certificate))
    while source and source["kind"] == "Certificate" and source not in above:
        above.append(source)
        source = _ca_source(draft, _issuer(draft, source))
    return certificate in above


def _cannot_sign(secret: Object) -> bool:
    """A Secret that holds no certificate at all is a placeholder, which something else may fill."""
    plain = {name: base64.b64encode(str(text).encode()).decode() for name, text in secret.get("stringData", {}).items()}
    files = secret.get("data", {}) | plain
    chain = pem.certificates(files.get("tls.crt"))
    return any(map(pem.certificates, files.values())) and not (chain and pem.is_ca(chain[0]) and files.get("tls.key"))


def _obstacle_of_acme(draft: Draft, certificate: Object, issuer: Object) -> Obstacle | None:
    """A private ACME server, which needs TLS settings of its own, can validate a name inside the cluster."""
    names = [name for name in certificate["spec"].get("dnsNames", []) if _CLUSTER_INTERNAL.fullmatch(name)]
    is_private = dig(issuer, "spec", "acme", "caBundle") or dig(issuer, "spec", "acme", "skipTLSVerify")
    is_injected = any(annotations_of(obj).get(INJECT_FROM) == id_of(certificate) for obj in draft.objects())
    if not names or (is_private and not is_injected):
        return None
    why = "gives no ca.crt to inject" if is_private else f"cannot validate {names[0]}, a name inside the cluster"
    what = f"Certificate {id_of(certificate)} asks the ACME issuer {describe(issuer)}, which {why}."
    return Obstacle(Fault.of("acme-for-a-service", certificate), what, "Use a SelfSigned or a CA Issuer for it.")


def _signer(draft: Draft, certificate: Object, issuer: Object | None) -> str:
    """An issuer or a CA that nothing provides is a `missing-object`. Signing for it lets the situations run."""
    if "selfSigned" in dig(issuer, "spec", default={}):
        return SELF_SIGNED
    if (source := _ca_source(draft, issuer)) and source["kind"] == "Certificate":
        return id_of(source)
    if issuer:
        draft.note(issuer, f"a CA of the stand-in issuer signs {describe(certificate)} for it")
    return f"{OUTSIDE}/{missing_issuer(certificate)}"
