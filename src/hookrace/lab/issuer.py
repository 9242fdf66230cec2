"""A stand-in for cert-manager: it serves Issuers, Certificates and inject-ca-from, each as late as it is told to be."""

import base64
import json
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial

import durationpy

from hookrace import events
from hookrace.cluster.api import Refused
from hookrace.kube import (
    CONFIGURATION_KINDS,
    Object,
    ObjectRef,
    annotations_of,
    describe,
    dig,
    has_condition,
    labels_of,
    name_of,
    namespace_of,
    reference,
)
from hookrace.lab.signers import Signers, is_ca
from hookrace.lab.state import LabState
from hookrace.labels import ADDED, ALSO_TRUST, INJECT_FROM, SECRET_KEYS

_CONFIRMED = "hookrace.dev/confirmed-generation"
_CONFIRM_SECONDS = 0.3
_RETRY_SECONDS = 1
_NOTICEABLY_LATE = 1.5


class Issuer:
    def __init__(self, state: LabState) -> None:
        self._state = state
        self.certificate_lag = self.injection_lag = 0.0
        self.is_displaced = False  # by a cert-manager that the install brings
        self.may_issue: Callable[[], bool] = lambda: True
        self._signers = Signers(state)
        self._roots: dict[ObjectRef, bytes] = {}  # what each Certificate's `ca.crt` holds
        self._due: dict[tuple[object, ...], float | None] = {}  # None once done
        self._lock = threading.Lock()

    def reconcile(self) -> float | None:
        """Returns the seconds until something next falls due."""
        recorder = self._state.recorder
        if self.is_displaced:
            return None
        with self._lock:
            for obj in recorder.every("Issuer", "ClusterIssuer", "Certificate"):
                if obj["kind"] == "Certificate":
                    allowed = self.may_issue() and self._signers.is_ready_for(obj)
                    if not self._after(self.certificate_lag, obj, "issue", self._write_secret, allowed):
                        continue
                    secret = recorder.latest(_secret_of(obj))
                    if secret and ADDED in labels_of(obj) and not dig(secret, "data"):  # a hook has made it anew
                        self._after(0, secret, "refill", partial(self._refill, obj))
                # A write that the real install never makes must not meet its webhook.
                if ADDED not in labels_of(obj) and not has_condition(obj, "Ready"):
                    self._after(0, obj, "ready", self._mark_ready)
            for obj in recorder.every(*CONFIGURATION_KINDS):
                if (bundle := self._bundle_for(obj)) and not _has_bundle(obj, bundle):
                    self._after(self.injection_lag, obj, bundle, self._inject)
                elif bundle and not self.has_injected(obj):
                    self._after(_CONFIRM_SECONDS, obj, "confirm", self._confirm)
            for obj in list(self._state.cluster_objects.values()):
                if dig(obj, "spec", "conversion", "webhook") and (bundle := self._bundle_for(obj)):
                    self._after(self.injection_lag, obj, bundle, self._inject_conversion)
            return min((left for due in self._due.values() if due and (left := due - time.time()) > 0), default=None)

    def renew(self, *, new_ca: bool, keep_old_ca: bool, seconds: float | None, leaves: bool = False) -> None:
        """With `leaves`, CA Certificates are left alone, and only a self-signed leaf gets a new CA."""
        with self._lock:
            if new_ca:
                self._signers.replace(only_self_signed=leaves)
            for certificate in self._signers.top_down(self._state.recorder.every("Certificate")):
                if leaves and (is_ca(certificate) or ADDED in labels_of(certificate)):
                    continue
                try:
                    self._write_secret(certificate, seconds, keep_old_ca)
                except Refused as refusal:  # by a webhook that the first renewal has broken; the audit log has it
                    if not refusal.by_webhook:
                        raise

    def forget_definitions(self) -> None:
        """CRDs are not watched and so have no uid here. One that is written anew needs its caBundle again."""
        with self._lock:
            self._due = {job: due for job, due in self._due.items() if job[1] != str(None)}

    def has_injected(self, configuration: Object) -> bool:
        if self.is_displaced:
            return all(each["clientConfig"].get("caBundle") for each in configuration.get("webhooks", []))
        bundle = self._bundle_for(configuration)
        confirmed = annotations_of(configuration).get(_CONFIRMED) == str(configuration["metadata"]["generation"])
        return bool(bundle and _has_bundle(configuration, bundle) and confirmed)

    def will_issue(self, secret: Object) -> bool:
        """Whether a Certificate that exists fills it, and so does each CA and Issuer above that."""
        certificates = self._state.recorder.every("Certificate")
        filling = [each for each in certificates if ObjectRef.of(_secret_of(each)) == ObjectRef.of(secret)]
        return any(self._signers.can_ever_sign(each, certificates) for each in filling)

    def has_issued(self, secret: Object) -> bool:
        """For its Certificate as that is now."""
        for each in self._state.api.items(
            reference("cert-manager.io/v1", "Certificate", namespace=namespace_of(secret))
        ):
            if ObjectRef.of(_secret_of(each)) == ObjectRef.of(secret):
                if self.is_displaced:
                    conditions, generation = (
                        dig(each, "status", "conditions", default=[]),
                        each["metadata"]["generation"],
                    )
                    return has_condition(each, "Ready") and all(
                        c.get("observedGeneration", generation) == generation for c in conditions
                    )
                return self._due.get(_job(each, "issue"), 0) is None
        return False

    def will_inject(self, obj: Object) -> bool:
        return any(each and self.will_issue(_secret_of(each)) for each in self._sources(obj)[:1])

    def _sources(self, obj: Object) -> list[Object | None]:
        annotations = annotations_of(obj)
        names = [annotations.get(INJECT_FROM, ""), *annotations.get(ALSO_TRUST, "").split(",")]
        refs = (each.partition("/") for each in names if each)
        return [self._state.recorder.latest(reference("cert-manager.io/v1", "Certificate", b, a)) for a, _, b in refs]

    def _bundle_for(self, obj: Object) -> str | None:
        secrets = [each and self._state.recorder.latest(_secret_of(each)) for each in self._sources(obj)]
        bundles = [dig(each, "data", "ca.crt") for each in secrets]
        if not bundles or not all(bundles):
            return None
        return base64.b64encode(b"".join(map(base64.b64decode, dict.fromkeys(bundles)))).decode()

    def _after(self, lag: float, obj: Object, detail: str, act: Callable[[Object], None], allowed: bool = True) -> bool:
        """Act once, `lag` seconds after first being asked to. True when that is done."""
        job = _job(obj, detail)
        due = self._due.setdefault(job, time.time() + lag)
        if due is None:
            return True
        if not allowed:
            self._due[job] = max(due, time.time())
        elif time.time() >= due:
            self._due[job] = time.time() + _RETRY_SECONDS
            with suppress(Refused):  # the audit log has it
                act(obj)
                self._due[job] = None
                if (late := time.time() - due) > _NOTICEABLY_LATE and lag >= 1:
                    text = f"the stand-in issuer served {describe(obj)} {late:.0f} s later than told to"
                    self._state.record(events.RanLate(text=text))
        return self._due[job] is None

    def _write_secret(self, certificate: Object, seconds: float | None = None, keep_old_ca: bool = False) -> None:
        spec, ca, ref = certificate["spec"], self._signers.ca_for(certificate), ObjectRef.of(certificate)
        lifetime, usages = seconds or _go_duration(spec.get("duration", "2160h")), spec.get("usages", [])
        serves = "client auth" not in usages or bool({"server auth", "any"} & set(usages))
        names = spec.get("dnsNames", []), spec.get("ipAddresses", [])
        cert, key = ca.own_files if is_ca(certificate) and not any(names) else ca.issue(*names, lifetime, serves=serves)
        earlier = self._roots.get(ref, b"") if keep_old_ca else b""
        self._roots[ref] = earlier if ca.root in earlier else ca.root + earlier
        files = {"tls.crt": cert, "tls.key": key, "ca.crt": self._roots[ref]}
        files |= {
            alias: files[name] for alias, name in json.loads(annotations_of(certificate).get(SECRET_KEYS, "{}")).items()
        }
        secret = _secret_of(certificate) | {
            "data": {name: base64.b64encode(each).decode() for name, each in files.items()}
        }
        template = dig(spec, "secretTemplate", default={})
        secret["metadata"] |= {field: template[field] for field in ("labels", "annotations") if field in template}
        self._state.api.apply(secret, manager="hookrace-issuer")

    def _refill(self, certificate: Object, _secret: Object) -> None:
        self._write_secret(certificate)

    def _mark_ready(self, obj: Object) -> None:
        condition = {"type": "Ready", "status": "True", "reason": "StandIn", "message": "Served by hookrace's stand-in"}
        self._state.api.patch(obj, {"status": {"conditions": [condition]}}, subresource="status")

    def _inject(self, configuration: Object) -> None:
        client = {"caBundle": self._bundle_for(configuration)}
        self._state.api.request(
            "PATCH",
            self._state.api.path(configuration),
            {"webhooks": [{"name": each["name"], "clientConfig": client} for each in configuration["webhooks"]]},
            query={"fieldManager": "hookrace-cainjector"},
            headers={"Content-Type": "application/strategic-merge-patch+json"},
        )

    def _confirm(self, configuration: Object) -> None:
        """A busy API server can cache the version before an update, and keep it until the next. So update again."""
        annotations = {_CONFIRMED: str(configuration["metadata"]["generation"])}
        self._state.api.patch(configuration, {"metadata": {"annotations": annotations}})

    def _inject_conversion(self, definition: Object) -> None:
        client = {"caBundle": self._bundle_for(definition)}
        self._state.api.patch(definition, {"spec": {"conversion": {"webhook": {"clientConfig": client}}}})


def _job(obj: Object, detail: str) -> tuple[object, ...]:
    """An object that is written again has a new generation, and may have lost what we put there."""
    return ObjectRef.of(obj), *(str(dig(obj, "metadata", key)) for key in ("uid", "generation")), detail


def _has_bundle(configuration: Object, bundle: str) -> bool:
    return all(each["clientConfig"].get("caBundle") == bundle for each in dig(configuration, "webhooks", default=[]))


def _secret_of(certificate: Object) -> Object:
    return reference(
        "v1", "Secret", dig(certificate, "spec", "secretName", default=name_of(certificate)), namespace_of(certificate)
    )


def _go_duration(text: str) -> float:
    return float(durationpy.from_str(text).total_seconds())
