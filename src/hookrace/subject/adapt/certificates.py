"""Which Secret holds a server's certificate, and who fills it."""

import base64
import json
import re
from dataclasses import dataclass

from hookrace.kube import Object, annotations_of, dig, name_of, namespace_of
from hookrace.labels import ADDED, INJECT_FROM, SECRET_KEYS, SELF_SIGNED
from hookrace.subject.adapt import certificate_faults as faults
from hookrace.subject.adapt.bundles import callers_of, fill_bundles
from hookrace.subject.adapt.draft import CertificateSource, Draft
from hookrace.subject.adapt.issuers import annotate, certificates_in, covers, id_of, signer_of
from hookrace.subject.adapt.pods import command_line, pod_of, remove, secret_sources
from hookrace.subject.adapt.routing import Route
from hookrace.subject.permissions import registrars, roles_that_write

_ISSUER = "hookrace"
_SUFFIX = "-hookrace"
_STANDARD_KEYS = ("tls.crt", "tls.key", "ca.crt")


@dataclass(frozen=True)
class Credentials:
    secret_name: str
    source: CertificateSource
    optional: bool = False
    mounts_early: bool = False
    self_signed: bool = False


@dataclass(frozen=True)
class _Mount:
    secret: str
    volume: Object
    source: Object
    paths: list[str]  # in the serving container


def provide_certificate(draft: Draft, route: Route) -> Credentials:
    workload, mounts = route.workload.obj, _mounts(route)
    if own := _own_certificate(draft, route, mounts):
        faults.check_issuer(draft, route, own)
        faults.check_names(draft, route, own)
        if not any(each.secret == own["spec"]["secretName"] for each in mounts):
            required = [each for each in mounts if each.paths and not each.source.get("optional")]
            faults.check_secret_name(draft, route, own, _likeliest_secret(required, any_will_do=False))
    secret = own["spec"]["secretName"] if own else _likeliest_secret(mounts, draft.is_real(route.container))
    if not secret and draft.is_real(route.container):
        draft.note(workload, "its image mounts no Secret, so it must supply its own certificate and caBundle")
        return Credentials("", "own")
    secret = secret or name_of(workload) + _SUFFIX
    mounts = [each for each in mounts if each.secret == secret]
    in_file = draft.manifest.find("Secret", secret, route.namespace)
    held = _held(in_file.obj) if in_file else {}
    files = {_role(name.lower()): value for name, value in sorted(held.items()) if value}
    files |= {name: value for name, value in held.items() if name in _STANDARD_KEYS and value}
    if not own and not files and _is_made_by_the_install(draft, route):
        draft.note(workload, f"the install's own programs are left to fill Secret {secret} and the caBundle")
        draft.self_made.add((route.namespace, secret))
        return Credentials(secret, "own", mounts_early=bool(in_file) or any(e.source.get("optional") for e in mounts))
    fault = faults.of_static(draft, route, in_file, files) if in_file and not own else None
    if in_file and not own and not fault and draft.overrides.keep_certificates and faults.works_as_it_is(route, files):
        in_file.obj["data"] = files | in_file.obj.get("data", {})
        return Credentials(secret, "static")
    if in_file and remove(in_file.obj, "data", "stringData", "immutable", "type"):
        # Applying it must not overwrite the issued certificate, nor fix a type that the issuer cannot write.
        draft.note(in_file.obj, "emptied, for hookrace's issuer to fill")
    certificate = own or _certificate_for(draft, route, secret)
    if keys := _extra_keys(route, mounts, list(held)):
        earlier = json.loads(annotations_of(certificate).get(SECRET_KEYS, "{}")) if not own else {}
        annotate(certificate, SECRET_KEYS, json.dumps(earlier | keys, sort_keys=True))
    undos = fill_bundles(draft, route, certificate, own=bool(own))
    if fault and in_file:
        undos += [lambda: in_file.obj.update(data=held | files), lambda: draft.withdraw(certificate)]
        draft.contradict(fault, in_file.obj, "hookrace issues its certificate", *undos)
    elif not own and not route.added and not files:
        faults.check_namespace(draft, route, certificate)
    optional = bool(mounts) and all(each.source.get("optional") for each in mounts)
    if early := optional or bool(in_file):
        draft.note(
            workload,
            f"it can mount Secret {secret} before that holds a certificate. hookrace then prompts the kubelet, "
            "which would otherwise take up to 90 s to refresh the mount",
        )
    if own and draft.brings_issuer:
        draft.note(own, "the install's own cert-manager serves it, and not the stand-in issuer")
        return Credentials(secret, "own", optional, early)
    if own:
        return Credentials(secret, "cert-manager", optional, early, signer_of(own) == SELF_SIGNED)
    return Credentials(secret, "static" if files else "supplied", optional, early)


def _is_made_by_the_install(draft: Draft, route: Route) -> bool:
    """By a Job or by the server itself. The stand-in issuer would race them, and hide their faults."""
    may = registrars(draft.manifest) and roles_that_write(draft.manifest, "", "secrets")
    return draft.runs_whole and not route.added and bool(may)


def _mounts(route: Route) -> list[_Mount]:
    mounted = route.container.get("volumeMounts", [])
    return [
        _Mount(
            secret, volume, source, [each.get("mountPath", "") for each in mounted if each["name"] == volume["name"]]
        )
        for volume in pod_of(route.workload.obj).get("volumes", [])
        for secret, source in secret_sources(volume)
    ]


def _own_certificate(draft: Draft, route: Route, mounts: list[_Mount]) -> Object | None:
    injected = {annotations_of(owner).get(INJECT_FROM) for _, owner, _ in callers_of(route)}
    likeliest = _likeliest_secret(mounts, any_will_do=False)

    def clues(certificate: Object) -> tuple[bool, ...]:
        spec = certificate["spec"]
        host, only_signs = route.dns_names[0], spec.get("isCA") and not spec.get("dnsNames")
        valid = any(covers(spec.get("dnsNames", []), each) for each in (host, draft.misnamed.get(host, host)))
        # What is injected may be the CA's Certificate rather than the server's.
        named = id_of(certificate) in injected and not only_signs
        mounted = any(each.secret == spec["secretName"] for each in mounts)
        usual = spec["secretName"] == likeliest and not only_signs
        return valid and mounted, named and mounted, valid, usual, named and not mounts

    nearby = [each for each in certificates_in(draft) if namespace_of(each) == route.namespace]
    return max((each for each in nearby if any(clues(each))), key=clues, default=None)


def _likeliest_secret(mounts: list[_Mount], any_will_do: bool) -> str:
    def score(mount: _Mount) -> int:
        words = " ".join([mount.secret, mount.volume["name"], *mount.paths]).lower()
        good = 2 * bool(re.search(r"cert|tls|ssl|pki", words)) + bool(re.search(r"webhook|admission|serving", words))
        return good + bool(mount.paths) - 2 * bool(re.search(r"metric|client|etcd|\bca\b", words))

    best = max(mounts, key=score, default=None)
    return best.secret if best and (score(best) >= 2 or (any_will_do and best.paths)) else ""


def _held(secret: Object) -> dict[str, str]:
    """Its files, in base64."""
    plain = {name: base64.b64encode(str(text).encode()).decode() for name, text in secret.get("stringData", {}).items()}
    return {**secret.get("data", {}), **plain}


def _certificate_for(draft: Draft, route: Route, secret: str) -> Object:
    def make(kind: str, name: str, spec: Object) -> Object:
        metadata = {"name": name, "namespace": route.namespace, "labels": {ADDED: "true"}}
        for each in draft.certificates:
            if (each["kind"], name_of(each), namespace_of(each)) == (kind, name, route.namespace):
                return each
        draft.certificates.append(
            {"apiVersion": "cert-manager.io/v1", "kind": kind, "metadata": metadata, "spec": spec}
        )
        return draft.certificates[-1]

    make("Issuer", _ISSUER, {"selfSigned": {}})
    draft.note(route.workload.obj, f"hookrace issues its certificate into Secret {secret}")
    spec = {"secretName": secret, "dnsNames": route.dns_names, "issuerRef": {"kind": "Issuer", "name": _ISSUER}}
    certificate = make("Certificate", secret if secret.endswith(_SUFFIX) else secret + _SUFFIX, spec)
    certificate["spec"]["dnsNames"] = list(dict.fromkeys([*certificate["spec"]["dnsNames"], *route.dns_names]))
    return certificate


def _extra_keys(route: Route, mounts: list[_Mount], held: list[str]) -> dict[str, str]:
    """File names other than cert-manager's under which the server looks for its certificate."""
    said = " ".join([command_line(route.container), *(str(e.get("value")) for e in route.container.get("env", []))])
    names = list(held)
    for mount in mounts:
        items = dig(mount.source, "items", default=[])
        names += [str(dig(item, "key")) for item in items]
        for path in [] if items else mount.paths:
            names += re.findall(re.escape(path.rstrip("/")) + r"/([\w.-]+)", said)
        mounted = [each for each in route.container.get("volumeMounts", []) if each["name"] == mount.volume["name"]]
        names += [each["subPath"] for each in mounted if each.get("subPath") and not items]
    return {name: _role(name.lower()) for name in names if name not in _STANDARD_KEYS}


def _role(name: str) -> str:
    if "key" in name:
        return "tls.key"
    return "ca.crt" if re.search(r"\bca|_ca|root", name) else "tls.crt"
