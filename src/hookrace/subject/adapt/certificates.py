"""Which Secret holds a server's certificate, and who fills it and the caBundle."""

import json
import re
from dataclasses import dataclass

from hookrace.kube import Object, ObjectRef, annotations_of, dig, group_of, name_of, namespace_of
from hookrace.labels import ADDED, INJECT_FROM, SECRET_KEYS
from hookrace.subject.adapt.draft import CertificateSource, Draft
from hookrace.subject.adapt.pods import command_line, pod_of, remove, secret_sources
from hookrace.subject.adapt.routing import Route

_ISSUER = "hookrace"
_SUFFIX = "-hookrace"
_STANDARD_KEYS = ("tls.crt", "tls.key", "ca.crt")


@dataclass(frozen=True)
class Credentials:
    secret_name: str
    source: CertificateSource
    optional: bool = False
    mounts_early: bool = False


@dataclass(frozen=True)
class _Mount:
    secret: str
    volume: Object
    source: Object
    paths: list[str]  # in the serving container


def provide_certificate(draft: Draft, route: Route) -> Credentials:
    workload, mounts = route.workload.obj, _mounts(route)
    own = _own_certificate(draft, route, mounts)
    secret = own["spec"]["secretName"] if own else _likeliest_secret(mounts, draft.is_real(route.container))
    if not secret and draft.is_real(route.container):
        draft.note(workload, "its image mounts no Secret, so it must supply its own certificate and caBundle")
        return Credentials("", "own")
    secret = secret or name_of(workload) + _SUFFIX
    mounts = [each for each in mounts if each.secret == secret]
    in_file = draft.manifest.find("Secret", secret, route.namespace)
    held = [*in_file.obj.get("data", {}), *in_file.obj.get("stringData", {})] if in_file else []
    static = bool(in_file and _empty_secret(draft, in_file.obj))
    certificate = own or _certificate_for(draft, route, secret)
    _cover(draft, certificate, route)
    if keys := _extra_keys(route, mounts, held):
        earlier = json.loads(annotations_of(certificate).get(SECRET_KEYS, "{}")) if not own else {}
        _annotate(certificate, SECRET_KEYS, json.dumps(earlier | keys, sort_keys=True))
    _inject(draft, route, f"{route.namespace}/{name_of(certificate)}")
    optional = bool(mounts) and all(each.source.get("optional") for each in mounts)
    if early := optional or bool(in_file):
        draft.note(
            workload,
            f"it can mount Secret {secret} before that holds a certificate. hookrace then prompts the kubelet, "
            "which would otherwise take up to 90 s to refresh the mount",
        )
    if own:
        return Credentials(secret, "cert-manager", optional, early)
    return Credentials(secret, "static" if static else "supplied", optional, early)


def certificates_in(draft: Draft) -> list[Object]:
    return [each for each in draft.objects("Certificate") if group_of(each) == "cert-manager.io"]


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
    injected = {annotations_of(each.configuration.obj).get(INJECT_FROM) for each in route.webhooks}
    likeliest = _likeliest_secret(mounts, any_will_do=False)

    def clues(certificate: Object) -> tuple[bool, ...]:
        spec = certificate["spec"]
        covers = route.dns_names[0] in spec.get("dnsNames", [])
        # What is injected may be the CA's Certificate rather than the server's.
        named = f"{route.namespace}/{name_of(certificate)}" in injected
        mounted = any(each.secret == spec["secretName"] for each in mounts)
        return covers and mounted, named and mounted, covers, spec["secretName"] == likeliest, named and not mounts

    nearby = [each for each in certificates_in(draft) if namespace_of(each) == route.namespace]
    return max((each for each in nearby if any(clues(each))), key=clues, default=None)


def _likeliest_secret(mounts: list[_Mount], any_will_do: bool) -> str:
    def score(mount: _Mount) -> int:
        words = " ".join([mount.secret, mount.volume["name"], *mount.paths]).lower()
        good = 2 * bool(re.search(r"cert|tls|ssl|pki", words)) + bool(re.search(r"webhook|admission|serving", words))
        return good + bool(mount.paths) - 2 * bool(re.search(r"metric|client|etcd|\bca\b", words))

    best = max(mounts, key=score, default=None)
    return best.secret if best and (score(best) >= 2 or (any_will_do and best.paths)) else ""


def _empty_secret(draft: Draft, secret: Object) -> bool:
    """Applying it must not overwrite the issued certificate, nor fix a type that the issuer cannot write."""
    held = any(value for field in ("data", "stringData") for value in secret.get(field, {}).values())
    if remove(secret, "data", "stringData", "immutable", "type"):
        draft.note(secret, "emptied, for hookrace's issuer to fill")
    return held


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
    return make("Certificate", secret if secret.endswith(_SUFFIX) else secret + _SUFFIX, spec)


def _cover(draft: Draft, certificate: Object, route: Route) -> None:
    names = certificate["spec"].setdefault("dnsNames", [])
    if missing := [name for name in route.dns_names if name.endswith(".svc") and name not in names]:
        names += missing
        draft.note(certificate, f"added the DNS name {', '.join(missing)}, which the API server checks")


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


def _inject(draft: Draft, route: Route, certificate: str) -> None:
    callers = [(each.configuration.obj, each.spec["clientConfig"]) for each in route.webhooks]
    callers += [(crd, crd["spec"]["conversion"]["webhook"]["clientConfig"]) for crd in route.conversions]
    for owner, client_config in callers:
        if client_config.pop("caBundle", None):
            draft.note(owner, "its fixed caBundle is removed")
        annotations = owner["metadata"].get("annotations", {})
        remove(annotations, f"{INJECT_FROM}-secret", "cert-manager.io/inject-apiserver-ca")
        # One annotation serves a whole configuration: the issuer has a single CA, so the first server's will do.
        if ObjectRef.of(owner) not in draft.injected and annotations.get(INJECT_FROM) != certificate:
            _annotate(owner, INJECT_FROM, certificate)
            draft.note(owner, f"hookrace fills its caBundle from Certificate {certificate}")
        draft.injected.add(ObjectRef.of(owner))


def _annotate(obj: Object, key: str, value: str) -> None:
    obj["metadata"].setdefault("annotations", {})[key] = value
