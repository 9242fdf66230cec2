"""The steps of a rotation: renew each serving certificate, see what the pods serve, and leave the install reusable."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache, partial

from hookrace.cluster.api import RequestRefused
from hookrace.core import events, phases
from hookrace.core.kube import CONFIGURATION_KINDS, Object, ObjectRef, name_of, namespace_of, reference
from hookrace.driver.connection import Connection
from hookrace.driver.object_waits import ObjectWaits
from hookrace.driver.waiter import Waiter
from hookrace.install.plan import Server, files_in
from hookrace.lab.deploying.deployed_version import DeployedVersion
from hookrace.lab.disruptions.certificate_renewal import renewers
from hookrace.lab.disruptions.certificate_renewal.by_issuer_stand_in import IssuerStandInRenewal
from hookrace.lab.disruptions.certificate_renewal.ca_bundles import CaBundles
from hookrace.lab.disruptions.certificate_renewal.reloads import Reload, ReloadWatch
from hookrace.lab.disruptions.certificate_renewal.serving_secrets import ServingSecret, WebhookPort, find_serving_secret
from hookrace.lab.servers.served_certificate import served_certificate
from hookrace.manifests import pem
from hookrace.recording.recorder import Recorder
from hookrace.stand_ins import StandIns

_REQUESTS_PER_SECOND = 20
# How long test requests continue once the pods serve the new certificate, and once the old CA is dropped.
_AFTER_RELOAD_SECONDS = 2
_WITHOUT_OLD_CA_SECONDS = 5
# How long an injector may take to update the caBundles, before the pods get the certificate and again afterwards.
_INJECTION_SECONDS = 20
_ELECTION_SECONDS = 20  # A Lease of controller-runtime lasts 15 s.
_SERVED_CERTIFICATE_TEXTS: dict[events.ServedCertificate, str] = {
    "current": "serves the new certificate",
    "old": "still serves the old certificate",
    "other": "serves a certificate that is neither the old nor the new one",
    "none": "completes no TLS handshake",
}


@dataclass(frozen=True, eq=False)
class _Renewal:
    secret: ServingSecret
    bundles: CaBundles
    renewer: renewers.Renewer


class Rotation:
    """Renews the certificate of each of the install's own servers, in the way that fits the certificate's origin."""

    def __init__(
        self,
        connection: Connection,
        recorder: Recorder,
        waiter: Waiter,
        object_waits: ObjectWaits,
        stand_ins: StandIns,
        issuer_stand_in: IssuerStandInRenewal,
        deployed_version: DeployedVersion,
    ) -> None:
        # A refusal of one of these writes means that the renewal is not tested, and not that the webhook is at fault.
        self._api = connection.diagnostic_api
        self._reading_api = connection.unrecorded_api
        self._engine = connection.cluster.engine
        self._recorder = recorder
        self._waiter = waiter
        self._object_waits = object_waits
        self._stand_ins = stand_ins
        self._issuer_stand_in = issuer_stand_in
        self._deployed_version = deployed_version
        self._install = deployed_version.install
        self._servers = deployed_version.servers
        self._timeout = deployed_version.default_timeout()
        self._reload_watch = ReloadWatch(
            self._engine, recorder, waiter, self._servers, deployed_version.mount_refresher
        )
        # The stand-in for cert-manager renews all Certificates at once.
        self._renew_all_certificates = cache(partial(issuer_stand_in.run, self._timeout, keep_old_ca=True))
        self._untested_reasons: list[str] = []

    def run(self) -> str | None:
        """Return why no certificate could be renewed, or None if any was."""
        renewals = [self._plan_renewal(secret) for secret in self._find_serving_secrets()]
        renewals = [renewal for renewal in renewals if self._can_be_renewed(renewal)]
        if not renewals:
            return next(iter(self._untested_reasons), "no server of the input works")
        self._deployed_version.mount_refresher.wait_out_the_last_sync()
        if any(renewal.renewer.method == "deletion" for renewal in renewals):
            self._waiter.holds_within(_ELECTION_SECONDS, self._are_leaders_elected)
        with self._deployed_version.traffic.sending(_REQUESTS_PER_SECOND):
            self._recorder.open_phase(phases.RENEW, "the certificates are renewed", lane="certificate")
            renewals = [renewal for renewal in renewals if self._start(renewal)]
            renewals = [renewal for renewal in renewals if self._wait_for_certificate(renewal)]
            if not renewals:
                return self._untested_reasons[-1]
            # The kubelet's own refresh would come later than an injector's write, so the forced refresh must too.
            self._wait_for_injection(renewals)
            reloads = self._watch_reloads(renewals)
            if any(reload.serves == "current" for reload in reloads):
                self._wait_for_injection(renewals)  # A server that has restarted may inject its CA only now.
            self._waiter.sleep(_AFTER_RELOAD_SECONDS)
            for renewal in renewals:
                self._record_result(renewal, [reload for reload in reloads if reload.secret is renewal.secret])
            renewed_again = self._renew_without_the_old_ca(renewals, reloads)
        self._clean_up(renewals, renewed_again)
        return None

    # Before the renewal.

    def _find_serving_secrets(self) -> list[ServingSecret]:
        found: dict[ObjectRef, ServingSecret] = {}
        for server in self._servers.expected_to_work:
            if server.replaces_external_server:
                continue
            for number in sorted(set(server.port_by_webhook.values())):
                port = WebhookPort(server, number)
                pods = self._servers.active_pods_of(server)
                served = next(
                    filter(None, (served_certificate(self._engine, pod, number, port.host) for pod in pods)), None
                )
                if served is None:
                    self._record_untested([server], "hookrace completed no TLS handshake with the server")
                elif secret := find_serving_secret(port, served, self._recorder.objects_of_kind("Secret")):
                    found.setdefault(ObjectRef.of(secret.original), secret).ports.append(port)
                else:
                    self._record_untested([server], "no Secret holds the server's certificate")
        return list(found.values())

    def _plan_renewal(self, secret: ServingSecret) -> _Renewal:
        bundles = CaBundles(self._reading_api, self._recorder, self._install, secret)
        return _Renewal(secret, bundles, self._renewer_for(secret, bundles))

    def _renewer_for(self, secret: ServingSecret, bundles: CaBundles) -> renewers.Renewer:
        supply, ref = secret.supply, ObjectRef.of(secret.original)
        if certificate := self._certificate_of_real_cert_manager(secret):
            return renewers.ByCertManager(self._api, certificate)
        if supply and supply.source == "cert-manager":
            return renewers.ByStandIn("cert-manager-stand-in", secret, self._renew_all_certificates)
        if any(ObjectRef.of(to_fill.secret) == ref for to_fill in self._install.plan.writes_by_hookrace.secrets):
            renew = partial(self._stand_ins.renew_supplied_certificate, secret.original)
            return renewers.ByStandIn("outside-stand-in", secret, renew)
        shipped = next((document.obj for document in self._install.documents if document.ref == ref), None)
        if supply:
            nothing_renews_it = supply.source == "static" or supply.is_generated_by_job
        else:
            nothing_renews_it = bool(shipped and pem.certificates(files_in(shipped).get("tls.crt")))
        if nothing_renews_it:
            return renewers.ByReplacement(self._api, self._object_waits, secret, bundles)
        return renewers.ByDeletion(self._api, secret, shipped)

    def _certificate_of_real_cert_manager(self, secret: ServingSecret) -> Object | None:
        if not self._install.plan.runs_own_cert_manager:
            return None
        like = reference("cert-manager.io/v1", "Certificate", namespace=namespace_of(secret.original))
        return next((obj for obj in self._reading_api.items(like) if obj["spec"]["secretName"] == secret.name), None)

    def _can_be_renewed(self, renewal: _Renewal) -> bool:
        secret = renewal.secret
        if secret.original.get("immutable"):
            self._record_untested(secret.servers, "the certificate's Secret is immutable")
        elif renewal.renewer.method == "replacement" and secret.has_binary_file:
            # The server may read the same certificate from that file, and would then seem not to reload.
            self._record_untested(secret.servers, "hookrace cannot rewrite the keystore in the certificate's Secret")
        else:
            return True
        return False

    def _are_leaders_elected(self) -> bool:
        """A program issues a certificate only as the leader, and the Lease of a replaced pod may not have expired."""
        requests = self._recorder.events(events.LeaseRequest)
        return {request.lease for request in requests} == {request.lease for request in requests if request.is_acquired}

    # The renewal.

    def _start(self, renewal: _Renewal) -> bool:
        self._recorder.add(events.Action(lane="certificate", text=renewal.renewer.description))
        try:
            renewal.renewer.start()
        except RequestRefused as refusal:
            self._record_untested(renewal.secret.servers, "a write that renews it was refused", refusal.message)
            self._undo(renewal.renewer.cancel)
            return False
        return True

    def _wait_for_certificate(self, renewal: _Renewal) -> bool:
        """Return True once the Secret has a certificate again, after the change that `_start` began."""
        secret, renewer = renewal.secret, renewal.renewer
        placeholder = secret.chain_in(renewer.placeholder)
        # The stand-in for a generator has only one certificate, which it writes again.
        may_stay_the_same = renewer.method == "deletion" and secret.supply and secret.supply.source == "program"

        def has_arrived() -> bool:
            chain = self._current_chain(secret)
            is_new = may_stay_the_same or chain[:1] != secret.old_chain[:1]
            return bool(chain and is_new and chain != placeholder and self._has_seen_the_last_write(secret))

        if self._waiter.holds_within(renewer.patience_seconds, has_arrived, poll=0.2):
            return True
        why = f"no new certificate was issued within {renewer.patience_seconds:g} s"
        self._record_untested(secret.servers, why, f"that was after {renewer.description}")
        self._undo(renewer.cancel)
        return False

    def _wait_for_injection(self, renewals: Sequence[_Renewal]) -> None:
        self._waiter.holds_within(_INJECTION_SECONDS, lambda: all(map(self._is_trusted, renewals)), poll=0.3)
        holders = [holder for renewal in renewals for holder in renewal.bundles.holders]
        for kind, holder in {holder["kind"]: holder for holder in holders}.items():
            if kind in CONFIGURATION_KINDS:
                self._object_waits.wait_for_configuration_writes(holder)

    def _watch_reloads(self, renewals: Sequence[_Renewal]) -> list[Reload]:
        return self._reload_watch.run([renewal.secret for renewal in renewals], self._timeout)

    def _record_result(self, renewal: _Renewal, reloads: Sequence[Reload]) -> None:
        secret = renewal.secret
        if self._current_chain(secret)[:1] == secret.old_chain[:1]:
            self._record_untested(secret.servers, "the stand-in for its generator writes the same certificate again")
            return
        is_new_trusted, is_old_trusted = self._is_trusted(renewal), renewal.bundles.all_trust(secret.old_chain)
        trust = "trust both certificates" if is_old_trusted else "trust only the new certificate"
        text = f"{secret.title} is renewed, and the caBundles {trust if is_new_trusted else 'do not trust it'}"
        for server in secret.servers:
            self._recorder.add(
                events.CertificateRenewed(
                    lane="certificate",
                    text=text,
                    bad=not is_new_trusted,
                    secret=secret.name,
                    method=renewal.renewer.method,
                    is_new_trusted=is_new_trusted,
                    is_old_trusted=is_old_trusted,
                    **events.about(server.ref),
                )
            )
        for reload in reloads:
            self._record_reload(reload)
        if not is_new_trusted or not (is_old_trusted or all(reload.serves == "current" for reload in reloads)):
            self._leave_changed(f"the caBundles do not trust every certificate of {secret.title} that is in use")

    def _record_reload(self, reload: Reload) -> None:
        if reload.serves == "old" and not reload.has_had_its_time:
            self._record_untested([reload.port.server], "the kubelet did not refresh the mounted Secret in time")
            return
        self._recorder.add(
            events.CertificateServed(
                lane="certificate",
                text=f"{name_of(reload.pod)} {_SERVED_CERTIFICATE_TEXTS[reload.serves]}",
                bad=reload.serves == "old" or reload.is_down,
                is_down=reload.is_down,
                secret=reload.secret.name,
                serves=reload.serves,
                seconds=round(reload.seconds_since_delivery, 1),
                **events.about(reload.pod),
            )
        )
        if reload.is_down:
            # The event has the fault. A later wait for this server would report the same fault again.
            self._servers.give_up_on([reload.port.server.key])
            self._leave_changed(f"{name_of(reload.pod)} is down")

    def _renew_without_the_old_ca(self, renewals: Sequence[_Renewal], reloads: Sequence[Reload]) -> list[_Renewal]:
        """Renew as cert-manager before 1.19 does, which drops the old CA at once. Return the renewals it repeats."""
        repeated = [renewal for renewal in renewals if renewal.renewer.method == "cert-manager-stand-in"]
        self_signed = {server.key for server in self._servers.expected_to_work if server.has_self_signed_certificate}
        reloaded = {reload.port.server.key for reload in reloads} - {
            reload.port.server.key for reload in reloads if not reload.is_complete
        }
        # A server that does not reload would stay broken, for a reason that is already known.
        if not repeated or not self_signed or not self_signed <= reloaded:
            return []
        self._issuer_stand_in.run(self._timeout, keep_old_ca=False)
        self._waiter.sleep(_WITHOUT_OLD_CA_SECONDS)
        return [renewal for renewal in repeated if any(server.key in reloaded for server in renewal.secret.servers)]

    # Afterwards.

    def _clean_up(self, renewals: Sequence[_Renewal], renewed_again: Sequence[_Renewal]) -> None:
        if self._recorder.events(events.InstallLeftChanged):
            return
        replaced = [renewal for renewal in renewals if renewal.renewer.method == "replacement"]
        for renewal in replaced:
            text = f"{renewal.secret.title} gets its old certificate back"
            self._recorder.add(events.Action(lane="certificate", text=text))
            self._undo(renewal.renewer.restore_secret)
        self._waiter.holds_within(
            self._timeout, lambda: all(self._has_seen_the_last_write(renewal.secret) for renewal in renewals), poll=0.1
        )
        if all(
            reload.is_complete and not reload.is_down for reload in self._watch_reloads([*replaced, *renewed_again])
        ):
            for renewal in replaced:
                self._undo(renewal.renewer.restore_ca_bundles)
        else:
            self._leave_changed("a pod does not serve the certificate in its Secret")

    def _undo(self, write: Callable[[], None]) -> None:
        try:
            write()
        except RequestRefused as refusal:
            self._leave_changed(f"the renewal could not be undone: {refusal.message}")

    def _leave_changed(self, why: str) -> None:
        self._recorder.add(events.InstallLeftChanged(text=f"no other situation may reuse this cluster, because {why}"))

    def _is_trusted(self, renewal: _Renewal) -> bool:
        return renewal.bundles.all_trust(self._current_chain(renewal.secret))

    def _current_chain(self, secret: ServingSecret) -> list[pem.Certificate]:
        return secret.chain_in(self._recorder.latest_state(secret.original))

    def _has_seen_the_last_write(self, secret: ServingSecret) -> bool:
        return secret.chain_in(self._reading_api.find(secret.original)) == self._current_chain(secret)

    def _record_untested(self, servers: Sequence[Server], why: str, detail: str = "") -> None:
        self._untested_reasons.append(why)
        for server in servers:
            what = f"a new certificate for {server.kind} {server.key}"
            text = f"hookrace did not test {what}: {why}{f' ({detail})' if detail else ''}."
            self._recorder.add(
                events.NotTried(lane="certificate", text=text, what=what, why=why, **events.about(server.ref))
            )
