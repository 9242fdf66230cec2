"""A stand-in for cert-manager: it serves Issuers, Certificates and inject-ca-from, each as late as it is told to be."""

import base64
import json
import threading
import time
from collections.abc import Callable
from contextlib import suppress

import durationpy

from hookrace.cluster.api import Refused, reference
from hookrace.kube import (
    CONFIGURATION_KINDS,
    Object,
    annotations_of,
    describe,
    dig,
    has_condition,
    name_of,
    namespace_of,
)
from hookrace.lab.pki import Authority
from hookrace.lab.rig import Rig

INJECT_FROM = "cert-manager.io/inject-ca-from"
SECRET_KEYS = "hookrace.dev/secret-keys"
_CONFIRMED = "hookrace.dev/confirmed-generation"
_CONFIRM_SECONDS = 0.3
_RETRY_SECONDS = 1
_NOTICEABLY_LATE = 1.5


class Issuer:
    def __init__(self, rig: Rig) -> None:
        self._rig = rig
        self.certificate_lag = self.injection_lag = 0.0
        self.may_issue: Callable[[], bool] = lambda: True
        self._authority = Authority()
        self._bundle = self._authority.pem
        self._due: dict[tuple[str, ...], float | None] = {}  # None once done
        self._lock = threading.Lock()

    def reconcile(self) -> float | None:
        """Returns the seconds until something next falls due."""
        recorder = self._rig.recorder
        with self._lock:
            for obj in recorder.every("Issuer", "ClusterIssuer", "Certificate"):
                if has_condition(obj, "Ready"):
                    continue
                if obj["kind"] != "Certificate":
                    self._after(0, obj, "", self._mark_ready)
                else:
                    self._after(self.certificate_lag, obj, "", self._issue, self.may_issue())
            for obj in recorder.every(*CONFIGURATION_KINDS):
                if (bundle := self._bundle_for(obj)) and not _has_bundle(obj, bundle):
                    self._after(self.injection_lag, obj, bundle, self._inject)
                elif bundle and not self.has_injected(obj):
                    self._after(_CONFIRM_SECONDS, obj, "confirm", self._confirm)
            for obj in list(self._rig.cluster_objects.values()):
                if dig(obj, "spec", "conversion", "webhook") and (bundle := self._bundle_for(obj)):
                    self._after(self.injection_lag, obj, bundle, self._inject_conversion)
            return min((left for due in self._due.values() if due and (left := due - time.time()) > 0), default=None)

    def renew(self, *, new_ca: bool, keep_old_ca: bool, seconds: float | None) -> None:
        with self._lock:
            if new_ca:
                self._authority = Authority()
            earlier = [base64.b64decode(dig(each, "data", "ca.crt", default="")) for each in self._rig.recorder.secrets]
            self._bundle = b"".join(dict.fromkeys([self._authority.pem, *(earlier if keep_old_ca else [])]))
            for certificate in self._rig.recorder.every("Certificate"):
                self._write_secret(certificate, seconds)

    def has_injected(self, configuration: Object) -> bool:
        bundle = self._bundle_for(configuration)
        confirmed = annotations_of(configuration).get(_CONFIRMED) == str(configuration["metadata"]["generation"])
        return bool(bundle and _has_bundle(configuration, bundle) and confirmed)

    def _bundle_for(self, obj: Object) -> str | None:
        namespace, _, name = annotations_of(obj).get(INJECT_FROM, "").partition("/")
        certificate = self._rig.recorder.latest(reference("", "Certificate", name, namespace))
        secret = certificate and self._rig.recorder.latest(_secret_of(certificate))
        bundle: str | None = dig(secret, "data", "ca.crt")
        return bundle

    def _after(self, lag: float, obj: Object, detail: str, act: Callable[[Object], None], allowed: bool = True) -> None:
        # An object that is written again has a new generation, and may have lost what we put there.
        job = (describe(obj), *(str(dig(obj, "metadata", key)) for key in ("uid", "generation")), detail)
        due = self._due.setdefault(job, time.time() + lag)
        if due is None:
            return
        if not allowed:
            self._due[job] = max(due, time.time())
        elif time.time() >= due:
            self._due[job] = time.time() + _RETRY_SECONDS
            with suppress(Refused):  # the audit log has it
                act(obj)
                self._due[job] = None
                if (late := time.time() - due) > _NOTICEABLY_LATE and lag >= 1:
                    self._rig.record(
                        "ran-late", f"the stand-in issuer served {describe(obj)} {late:.0f} s later than told to"
                    )

    def _issue(self, certificate: Object) -> None:
        self._write_secret(certificate, None)
        self._mark_ready(certificate)

    def _write_secret(self, certificate: Object, seconds: float | None) -> None:
        spec = certificate["spec"]
        lifetime = seconds or _go_duration(spec.get("duration", "2160h"))
        cert, key = self._authority.issue(spec.get("dnsNames", []), spec.get("ipAddresses", []), lifetime)
        files = {"tls.crt": cert, "tls.key": key, "ca.crt": self._bundle}
        files |= {
            alias: files[name] for alias, name in json.loads(annotations_of(certificate).get(SECRET_KEYS, "{}")).items()
        }
        secret = _secret_of(certificate) | {
            "data": {name: base64.b64encode(each).decode() for name, each in files.items()}
        }
        self._rig.api.apply(secret, manager="hookrace-issuer")

    def _mark_ready(self, obj: Object) -> None:
        condition = {"type": "Ready", "status": "True", "reason": "StandIn", "message": "Served by hookrace's stand-in"}
        self._rig.api.patch(obj, {"status": {"conditions": [condition]}}, subresource="status")

    def _inject(self, configuration: Object) -> None:
        client = {"caBundle": self._bundle_for(configuration)}
        self._rig.api.request(
            "PATCH",
            self._rig.api.path(configuration),
            {"webhooks": [{"name": each["name"], "clientConfig": client} for each in configuration["webhooks"]]},
            query={"fieldManager": "hookrace-cainjector"},
            headers={"Content-Type": "application/strategic-merge-patch+json"},
        )

    def _confirm(self, configuration: Object) -> None:
        """A busy API server can cache the version before an update, and keep it until the next. So update again."""
        annotations = {_CONFIRMED: str(configuration["metadata"]["generation"])}
        self._rig.api.patch(configuration, {"metadata": {"annotations": annotations}})

    def _inject_conversion(self, definition: Object) -> None:
        client = {"caBundle": self._bundle_for(definition)}
        self._rig.api.patch(definition, {"spec": {"conversion": {"webhook": {"clientConfig": client}}}})


def _has_bundle(configuration: Object, bundle: str) -> bool:
    return all(each["clientConfig"].get("caBundle") == bundle for each in dig(configuration, "webhooks", default=[]))


def _secret_of(certificate: Object) -> Object:
    return reference(
        "v1", "Secret", dig(certificate, "spec", "secretName", default=name_of(certificate)), namespace_of(certificate)
    )


def _go_duration(text: str) -> float:
    return float(durationpy.from_str(text).total_seconds())
