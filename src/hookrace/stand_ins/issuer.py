"""A stand-in for cert-manager: it serves Issuers, Certificates and inject-ca-from, each as late as it is told to be."""

import base64
import threading

import durationpy

from hookrace.cluster.api import MERGE_PATCH, Refused
from hookrace.drive.state import LabState
from hookrace.kube import (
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
from hookrace.labels import DIRECT_INJECTION, INJECT_FROM, INJECT_FROM_SECRET
from hookrace.stand_ins.memory import Lags, Memory
from hookrace.stand_ins.schedule import Schedule
from hookrace.stand_ins.signers import Signers
from hookrace.subject.plan import Plan

_CONFIRM_SECONDS = 0.3


class Issuer:
    def __init__(self, state: LabState, memory: Memory, lags: Lags) -> None:
        self._state, self._memory, self._lags = state, memory, lags
        self._schedule, self._signers = Schedule(state, memory.due), Signers(state, memory)
        self._plan: Plan | None = None
        self._left_to_others: set[ObjectRef] = set()
        self._redirected: set[tuple[ObjectRef, str]] = set()  # each with a webhook's name
        self._lock = threading.Lock()

    def follow(self, plan: Plan) -> None:
        self._plan = plan
        self._signers.planned |= plan.signers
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
                    allowed = lags.may_issue() and self._signers.is_ready_for(obj)
                    if not after(lags.certificate, obj, "issue", self._write_secret, allowed):
                        continue
                    if (secret := recorder.latest(_secret_of(obj))) and not dig(secret, "data", "tls.crt"):
                        after(0, secret, "refill", self._refill)  # the install's tool has emptied it
                if not has_condition(obj, "Ready"):
                    after(0, obj, "ready", self._mark_ready)
            for obj in recorder.every(*CONFIGURATION_KINDS, "CustomResourceDefinition", "APIService"):
                if not (bundle := self._bundle_for(obj)):
                    continue
                if obj["kind"] in CONFIGURATION_KINDS and self._has_bundle(obj, bundle):
                    after(_CONFIRM_SECONDS, obj, "confirm", self._confirm)
                else:
                    after(lags.injection, obj, bundle, self._inject)
            return self._schedule.seconds_to_next

    def renew(self, *, new_ca: bool, keep_old_ca: bool, seconds: float | None, leaves: bool = False) -> None:
        """With `leaves`, CA Certificates are left alone, and only a self-signed leaf gets a new CA."""
        with self._lock:
            if new_ca:
                self._signers.replace(only_self_signed=leaves)
            for certificate in self._signers.top_down(self._state.recorder.every("Certificate")):
                if leaves and self._signers.is_ca(certificate):
                    continue
                try:
                    self._write_secret(certificate, seconds, keep_old_ca)
                except Refused as refusal:  # by a webhook that the first renewal has broken; the audit log has it
                    if not refusal.by_webhook:
                        raise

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

    def _write_secret(self, certificate: Object, seconds: float | None = None, keep_old_ca: bool = False) -> None:
        spec, ca, ref = certificate["spec"], self._signers.ca_for(certificate), ObjectRef.of(certificate)
        lifetime, usages = seconds or _go_duration(spec.get("duration", "2160h")), spec.get("usages", [])
        serves = "client auth" not in usages or bool({"server auth", "any"} & set(usages))
        names, roots = (spec.get("dnsNames", []), spec.get("ipAddresses", [])), self._memory.roots
        only_signs = self._signers.is_ca(certificate) and not any(names)
        cert, key = ca.own_files if only_signs else ca.issue(*names, lifetime, serves=serves)
        earlier = roots.get(ref, b"") if keep_old_ca else b""
        roots[ref] = earlier if ca.root in earlier else ca.root + earlier
        files = {"tls.crt": cert, "tls.key": key, "ca.crt": roots[ref]}
        secret = _secret_of(certificate) | {
            "data": {name: base64.b64encode(each).decode() for name, each in files.items()}
        }
        template = dig(spec, "secretTemplate", default={})
        secret["metadata"] |= {field: template[field] for field in ("labels", "annotations") if field in template}
        self._state.api.apply(secret, manager="hookrace-issuer")

    def _refill(self, secret: Object) -> None:
        for each in self._state.recorder.every("Certificate"):
            if ObjectRef.of(_secret_of(each)) == ObjectRef.of(secret):
                self._write_secret(each)

    def _mark_ready(self, obj: Object) -> None:
        condition = {"type": "Ready", "status": "True", "reason": "StandIn", "message": "Served by hookrace's stand-in"}
        self._state.api.patch(obj, {"status": {"conditions": [condition]}}, subresource="status")

    def _inject(self, obj: Object) -> None:
        api, client, form = self._state.api, {"caBundle": self._bundle_for(obj)}, MERGE_PATCH
        change: Object = {"spec": client}
        if obj["kind"] in CONFIGURATION_KINDS:
            change = {"webhooks": [{"name": each["name"], "clientConfig": client} for each in self._its_webhooks(obj)]}
            form = "application/strategic-merge-patch+json"
        elif obj["kind"] == "CustomResourceDefinition":
            if not dig(api.get(obj), "spec", "conversion", "webhook"):
                return
            change = {"spec": {"conversion": {"webhook": {"clientConfig": client}}}}
        query = {"fieldManager": "hookrace-cainjector"}
        api.request("PATCH", api.path(obj), change, query=query, headers={"Content-Type": form})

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


def _go_duration(text: str) -> float:
    return float(durationpy.from_str(text).total_seconds())
