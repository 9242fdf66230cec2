"""Issues cert-manager's Certificates into their Secrets, and marks Certificates and issuers Ready."""

import base64

from hookrace.cluster.api import Api, RequestRefused
from hookrace.core.kube import Object, ObjectRef, dig, has_condition, name_of, namespace_of, reference
from hookrace.install.plan.certificates.cert_manager_objects import ISSUER_KINDS, requested_keystores
from hookrace.manifests import pem
from hookrace.recording.recorder import Recorder
from hookrace.stand_ins.cert_manager.certificate_spec import secret_files, signing_request
from hookrace.stand_ins.cert_manager.signers import Signers
from hookrace.stand_ins.cluster_memory import StandInMemory
from hookrace.stand_ins.pki import encoded
from hookrace.stand_ins.schedule import Delays, Schedule

# The delay before a deleted Secret is reissued. The real cert-manager is not instant either. Without the delay, an
# uninstall that deletes a Secret just before its Certificate would leave a new Secret behind.
_REISSUE_SECONDS = 2


class CertificateIssuer:
    """Does the work of cert-manager's controller."""

    def __init__(self, api: Api, recorder: Recorder, memory: StandInMemory, delays: Delays) -> None:
        self._api = api
        self._recorder = recorder
        self._memory = memory
        self._delays = delays
        self._schedule = Schedule(recorder, memory.due_times)
        self._signers = Signers(recorder, memory)

    def reconcile(self) -> None:
        for issuer in self._recorder.objects_of_kind(*ISSUER_KINDS):
            self._ensure_ready(issuer)
        for certificate in self._recorder.objects_of_kind("Certificate"):
            delay, allowed = self._delays.certificate_seconds, self._delays.may_issue() and self._can_issue(certificate)
            if self._schedule.run_once(delay, certificate, "issue", self._write_secret, allowed=allowed):
                self._reissue_if_lost(certificate, allowed=allowed)
                self._ensure_ready(certificate)

    def renew(self, *, new_ca: bool, keep_old_ca: bool, seconds: float | None, only_leaf_certificates: bool) -> None:
        """Reissue the Certificates at once. With `keep_old_ca`, ca.crt holds both the new CA and the old.

        With `only_leaf_certificates`, CA Certificates are left alone, so only a self-signed leaf gets a new CA.
        """
        if new_ca:
            self._signers.discard_authorities(only_self_signed_leaves=only_leaf_certificates)
        for certificate in self._signers.roots_first(self._recorder.objects_of_kind("Certificate")):
            if (only_leaf_certificates and self._signers.is_ca(certificate)) or not self._can_issue(certificate):
                continue
            try:
                self._write_secret(certificate, seconds, keep_old_ca=keep_old_ca)
            except RequestRefused as refusal:
                # An earlier renewal may have broken a webhook. The audit log shows that.
                if not refusal.is_caused_by_webhook:
                    raise

    def watch_has_caught_up(self) -> bool:
        """Return True if the recorder has seen the latest Secret of every Certificate."""
        for certificate in self._recorder.objects_of_kind("Certificate"):
            roots = self._memory.issued_roots.get(ObjectRef.of(certificate))
            if roots and dig(self._recorder.latest_state(secret_of(certificate)), "data", "ca.crt") != encoded(roots):
                return False
        return True

    def _can_issue(self, certificate: Object) -> bool:
        return self._signers.is_ready_for(certificate) and self._keystore_passwords(certificate) is not None

    def _keystore_passwords(self, certificate: Object) -> dict[str, bytes] | None:
        """Return the password of each keystore, or None if any is missing. cert-manager then writes no Secret."""
        passwords = {}
        for keystore_format, keystore in requested_keystores(certificate["spec"]).items():
            secret_name = dig(keystore, "passwordSecretRef", "name")
            if not secret_name:
                passwords[keystore_format] = keystore["password"].encode()
                continue
            secret = self._recorder.latest_state(reference("v1", "Secret", secret_name, namespace_of(certificate)))
            password = dig(secret, "data", keystore["passwordSecretRef"].get("key", ""))
            if password is None:
                return None
            passwords[keystore_format] = base64.b64decode(password)
        return passwords

    def _write_secret(self, certificate: Object, seconds: float | None = None, *, keep_old_ca: bool = False) -> None:
        passwords = self._keystore_passwords(certificate)
        if passwords is None:
            return
        spec, ref = certificate["spec"], ObjectRef.of(certificate)
        authority = self._signers.authority_for(certificate)
        if self._signers.is_ca_without_hosts(certificate):
            key, chain = authority.key, authority.intermediates or authority.pem
        else:
            request = signing_request(spec, seconds)
            key, chain = request.key, authority.chain_for(request)
        old_roots = self._memory.issued_roots.get(ref, b"") if keep_old_ca else b""
        roots = old_roots if authority.root in old_roots else authority.root + old_roots

        files = secret_files(spec, key, chain, roots, passwords)
        secret = secret_of(certificate) | {"data": {name: encoded(content) for name, content in files.items()}}
        # A Secret's type is immutable, so keep the type of a Secret that already exists.
        secret["type"] = dig(self._api.find(secret), "type", default="kubernetes.io/tls")
        template = dig(spec, "secretTemplate", default={})
        secret["metadata"] |= {field: template[field] for field in ("labels", "annotations") if field in template}
        self._api.apply(secret, manager="hookrace-issuer")
        self._memory.issued_roots[ref] = roots

    def _reissue_if_lost(self, certificate: Object, *, allowed: bool) -> None:
        """Issue again if the Secret has been deleted, or overwritten with a placeholder."""
        secret, ref = self._recorder.latest_state(secret_of(certificate)), ObjectRef.of(certificate)
        if _holds_a_key_pair(secret):
            self._memory.repair_rounds[ref] += 1
        else:
            delay, purpose = 0 if secret else _REISSUE_SECONDS, ("repair", self._memory.repair_rounds[ref])
            self._schedule.run_once(delay, certificate, purpose, self._reissue, allowed=allowed)

    def _reissue(self, certificate: Object) -> None:
        """Reissue the certificate, after confirming with the API server that it is lost. The watch may be lagging."""
        if not _holds_a_key_pair(self._api.find(secret_of(certificate))) and self._api.find(certificate):
            self._write_secret(certificate, keep_old_ca=True)
        self._memory.repair_rounds[ObjectRef.of(certificate)] += 1

    def _ensure_ready(self, obj: Object) -> None:
        if not has_condition(obj, "Ready"):
            self._schedule.run_once(0, obj, "ready", self._mark_ready)

    def _mark_ready(self, obj: Object) -> None:
        condition = {"type": "Ready", "status": "True", "reason": "StandIn", "message": "Served by hookrace's stand-in"}
        self._api.patch(obj, {"status": {"conditions": [condition]}}, subresource="status")


def secret_of(certificate: Object) -> Object:
    """Return a reference to the Secret that the Certificate is issued into."""
    name = dig(certificate, "spec", "secretName", default=name_of(certificate))
    return reference("v1", "Secret", name, namespace_of(certificate))


def _holds_a_key_pair(secret: Object | None) -> bool:
    key = base64.b64decode(dig(secret, "data", "tls.key", default=""))
    return b"PRIVATE KEY" in key and bool(pem.certificates(dig(secret, "data", "tls.crt", default="")))
