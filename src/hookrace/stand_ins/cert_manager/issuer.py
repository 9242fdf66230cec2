"""A stand-in for cert-manager: it serves Issuers, Certificates and inject-ca-from, each as late as it is told to be."""

import base64
import threading

from hookrace.cluster.api import Refused
from hookrace.core.kube import (
    CONFIGURATION_KINDS,
    Object,
    ObjectRef,
    annotations_of,
    dig,
    has_condition,
    name_of,
    namespace_of,
    reference,
)
from hookrace.core.labels import DIRECT_INJECTION, INJECT_FROM, INJECT_FROM_SECRET
from hookrace.driver.state import LabState
from hookrace.install.plan import Plan
from hookrace.manifests import pem
from hookrace.stand_ins.ca_store import Lags, Memory
from hookrace.stand_ins.cert_manager.certificate_spec import keystores_of, request_for, secret_files
from hookrace.stand_ins.cert_manager.signers import Signers
from hookrace.stand_ins.schedule import Schedule

_CONFIRM_SECONDS = 0.3
# cert-manager takes a moment too, so an uninstall that deletes a Secret just before its Certificate leaves none behind.
_REISSUE_SECONDS = 2
_INJECTABLE_KINDS = (*CONFIGURATION_KINDS, "CustomResourceDefinition", "APIService")


class Issuer:
    def __init__(self, state: LabState, memory: Memory, lags: Lags) -> None:
        self._state, self._memory, self._lags = state, memory, lags
        self._schedule, self._signers = Schedule(state, memory.due), Signers(state, memory)
        self._plan: Plan | None = None
        self._left_to_others: set[ObjectRef] = set()
        self._redirected: set[tuple[ObjectRef, str]] = set()  # each with a webhook's name
        self._lock = threading.Lock()
        if memory.plan:  # the cluster is taken over with an install on it, which may have its own cert-manager
            self.follow(memory.plan)

    def follow(self, plan: Plan) -> None:
        self._plan = self._memory.plan = plan
        self._memory.signers.update(plan.signers)
        bundles = plan.supplied.bundles
        # What calls an added stand-in must trust that, so injecting would only start a fight with hookrace's edit.
        self._left_to_others = {ObjectRef.of(each.owner) for each in bundles if not (each.redirect and each.webhooks)}
        self._redirected = {
            (ObjectRef.of(each.owner), name) for each in bundles if each.redirect for name in each.webhooks
        }

    def reconcile(self) -> float | None:
        """Returns the seconds until something next falls due."""
        recorder, after, lags = self._state.recorder, self._schedule.after, self._lags
        if self._plan and self._plan.brings_issuer:
            return None
        with self._lock:
            for obj in recorder.every("Issuer", "ClusterIssuer", "Certificate"):
                if obj["kind"] == "Certificate":
                    allowed = lags.may_issue() and self._can_issue(obj)
                    if not after(lags.certificate, obj, "issue", self._write_secret, allowed):
                        continue
                    self._repair_if_lost(obj, allowed)
                if not has_condition(obj, "Ready"):
                    after(0, obj, "ready", self._mark_ready)
            for obj in recorder.every(*_INJECTABLE_KINDS):
                if not (bundle := self._bundle_for(obj)):
                    continue
                if obj["kind"] in CONFIGURATION_KINDS and self._has_bundle(obj, bundle):
                    after(_CONFIRM_SECONDS, obj, "confirm", self._confirm)
                else:
                    after(lags.injection, obj, bundle, self._inject)
            return self._schedule.seconds_to_next

    def renew(self, *, new_ca: bool, keep_old_ca: bool, seconds: float | None, leaves: bool = False) -> None:
        """With `leaves`, CA Certificates are left alone, and only a self-signed leaf gets a new CA."""
        if self._plan and self._plan.brings_issuer:
            return
        with self._lock:
            if new_ca:
                self._signers.replace(only_self_signed=leaves)
            for certificate in self._signers.top_down(self._state.recorder.every("Certificate")):
                if (leaves and self._signers.is_ca(certificate)) or not self._can_issue(certificate):
                    continue
                try:
                    self._write_secret(certificate, seconds, keep_old_ca)
                except Refused as refusal:  # by a webhook that the first renewal has broken; the audit log has it
                    if not refusal.by_webhook:
                        raise

    def has_injected_everywhere(self) -> bool:
        """True once every configuration, CRD and APIService that asks for a CA has the one last issued."""
        recorder = self._state.recorder
        for certificate in recorder.every("Certificate"):
            root = self._memory.roots.get(ObjectRef.of(certificate))
            if root and dig(recorder.latest(_secret_of(certificate)), "data", "ca.crt") != _encoded(root):
                return False  # the watch has not shown the new Secret yet
        return all(
            self._has_bundle(obj, bundle) if obj["kind"] in CONFIGURATION_KINDS else self._schedule.is_done(obj, bundle)
            for obj in recorder.every(*_INJECTABLE_KINDS)
            if (bundle := self._bundle_for(obj))
        )

    def has_yet_to_inject(self, configuration: Object) -> bool:
        source, plan = annotations_of(configuration).get(INJECT_FROM), self._plan
        if plan and plan.brings_issuer:
            return bool(source) and not all(
                each["clientConfig"].get("caBundle") for each in configuration.get("webhooks", [])
            )
        if bundle := self._bundle_for(configuration):
            return not (self._has_bundle(configuration, bundle) and self._schedule.is_done(configuration, "confirm"))
        is_ours = ObjectRef.of(configuration) not in self._left_to_others
        return bool(source) and is_ours and (plan is None or source in plan.signers)

    def _bundle_for(self, obj: Object) -> str | None:
        annotations, latest = annotations_of(obj), self._state.recorder.latest
        if not annotations.keys() & {INJECT_FROM, INJECT_FROM_SECRET} or ObjectRef.of(obj) in self._left_to_others:
            return None
        namespace, _, name = (annotations.get(INJECT_FROM) or annotations.get(INJECT_FROM_SECRET, "")).partition("/")
        if INJECT_FROM in annotations:
            certificate = latest(reference("cert-manager.io/v1", "Certificate", name, namespace))
            secret = certificate and latest(_secret_of(certificate))
        else:
            secret = latest(reference("v1", "Secret", name, namespace))
            secret = secret if annotations_of(secret or {}).get(DIRECT_INJECTION) == "true" else None
        bundle: str | None = dig(secret, "data", "ca.crt")
        return bundle

    def _can_issue(self, certificate: Object) -> bool:
        return self._signers.is_ready_for(certificate) and self._passwords(certificate) is not None

    def _passwords(self, certificate: Object) -> dict[str, bytes] | None:
        """Of its keystores. None while one is missing, as cert-manager writes no Secret until then."""
        passwords = {}
        for kind, store in keystores_of(certificate["spec"]).items():
            if name := dig(store, "passwordSecretRef", "name"):
                secret = self._state.recorder.latest(reference("v1", "Secret", name, namespace_of(certificate)))
                if (encoded := dig(secret, "data", store["passwordSecretRef"].get("key", ""))) is None:
                    return None
                passwords[kind] = base64.b64decode(encoded)
            else:
                passwords[kind] = store["password"].encode()
        return passwords

    def _write_secret(self, certificate: Object, seconds: float | None = None, keep_old_ca: bool = False) -> None:
        if (passwords := self._passwords(certificate)) is None:
            return
        spec, ca, ref = certificate["spec"], self._signers.ca_for(certificate), ObjectRef.of(certificate)
        if self._signers.only_signs(certificate):
            key, chain = ca.key, ca.intermediates or ca.pem
        else:
            request = request_for(spec, seconds)
            key, chain = request.key, ca.chain_for(request)
        earlier = self._memory.roots.get(ref, b"") if keep_old_ca else b""
        roots = earlier if ca.root in earlier else ca.root + earlier
        files = secret_files(spec, key, chain, roots, passwords)
        secret = _secret_of(certificate) | {"data": {name: _encoded(content) for name, content in files.items()}}
        # A Secret's type cannot change, so one that the install ships keeps its own.
        secret["type"] = dig(self._state.api.find(secret), "type", default="kubernetes.io/tls")
        template = dig(spec, "secretTemplate", default={})
        secret["metadata"] |= {field: template[field] for field in ("labels", "annotations") if field in template}
        self._state.api.apply(secret, manager="hookrace-issuer")
        self._memory.roots[ref] = roots

    def _repair_if_lost(self, certificate: Object, allowed: bool) -> None:
        secret, ref = self._state.recorder.latest(_secret_of(certificate)), ObjectRef.of(certificate)
        if _holds_a_key_pair(secret):
            self._memory.repairs[ref] += 1
        else:
            attempt = ("repair", self._memory.repairs[ref])
            self._schedule.after(0 if secret else _REISSUE_SECONDS, certificate, attempt, self._repair_secret, allowed)

    def _repair_secret(self, certificate: Object) -> None:
        """The watch may only be behind, so the API server is asked first."""
        api = self._state.api
        if not _holds_a_key_pair(api.find(_secret_of(certificate))) and api.find(certificate):
            self._write_secret(certificate, keep_old_ca=True)
        self._memory.repairs[ObjectRef.of(certificate)] += 1

    def _mark_ready(self, obj: Object) -> None:
        condition = {"type": "Ready", "status": "True", "reason": "StandIn", "message": "Served by hookrace's stand-in"}
        self._state.api.patch(obj, {"status": {"conditions": [condition]}}, subresource="status")

    def _inject(self, obj: Object) -> None:
        """By a forced server-side apply, as cainjector does since 1.21. That makes it an owner of each webhook."""
        api, client = self._state.api, {"caBundle": self._bundle_for(obj)}
        change: Object = {"spec": client}
        if obj["kind"] in CONFIGURATION_KINDS:
            change = {"webhooks": [{"name": each["name"], "clientConfig": client} for each in self._its_webhooks(obj)]}
        elif obj["kind"] == "CustomResourceDefinition":
            if not dig(api.get(obj), "spec", "conversion", "webhook"):
                return
            change = {"spec": {"conversion": {"webhook": {"clientConfig": client}}}}
        # With the uid, the apply cannot create an object that has just been deleted.
        metadata = {"name": name_of(obj), "uid": obj["metadata"]["uid"]}
        applied = {"apiVersion": obj["apiVersion"], "kind": obj["kind"], "metadata": metadata} | change
        api.apply(applied, manager="hookrace-cainjector")

    def _confirm(self, configuration: Object) -> None:
        """A busy API server can cache the version before an update, and keep it until the next. So update again."""
        for value in ("true", None):
            self._state.api.patch(configuration, {"metadata": {"annotations": {"hookrace.dev/confirmed": value}}})

    def _its_webhooks(self, configuration: Object) -> list[Object]:
        ref = ObjectRef.of(configuration)
        return [
            each for each in dig(configuration, "webhooks", default=[]) if (ref, each["name"]) not in self._redirected
        ]

    def _has_bundle(self, configuration: Object, bundle: str) -> bool:
        return all(each["clientConfig"].get("caBundle") == bundle for each in self._its_webhooks(configuration))


def _secret_of(certificate: Object) -> Object:
    return reference(
        "v1", "Secret", dig(certificate, "spec", "secretName", default=name_of(certificate)), namespace_of(certificate)
    )


def _holds_a_key_pair(secret: Object | None) -> bool:
    key = base64.b64decode(dig(secret, "data", "tls.key", default=""))
    return b"PRIVATE KEY" in key and bool(pem.certificates(dig(secret, "data", "tls.crt", default="")))


def _encoded(content: bytes) -> str:
    return base64.b64encode(content).decode()
