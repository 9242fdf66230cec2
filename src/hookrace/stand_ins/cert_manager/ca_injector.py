"""Copies CAs into the caBundles that ask for one by cert-manager's annotations."""

from collections.abc import Sequence

from hookrace.cluster.api import Api
from hookrace.core.kube import CONFIGURATION_KINDS, Object, ObjectRef, annotations_of, dig, name_of, reference
from hookrace.core.labels import DIRECT_INJECTION, INJECT_FROM, INJECT_FROM_SECRET
from hookrace.install.plan import BundleToFill
from hookrace.recording.recorder import Recorder
from hookrace.stand_ins.cert_manager.issuer import secret_of
from hookrace.stand_ins.cluster_memory import StandInMemory
from hookrace.stand_ins.schedule import Delays, Schedule

_CONFIRM_SECONDS = 0.3
_INJECTABLE_KINDS = (*CONFIGURATION_KINDS, "CustomResourceDefinition", "APIService")


class CaInjector:
    """The part of the stand-in that cert-manager's cainjector would do."""

    def __init__(self, api: Api, recorder: Recorder, memory: StandInMemory, delays: Delays) -> None:
        self._api = api
        self._recorder = recorder
        self._memory = memory
        self._delays = delays
        self._schedule = Schedule(recorder, memory.due_times)

    def reconcile(self) -> None:
        for owner in self._recorder.every(*_INJECTABLE_KINDS):
            bundle = self._requested_bundle(owner)
            if not bundle:
                continue
            if owner["kind"] in CONFIGURATION_KINDS and self._has_bundle(owner, bundle):
                self._schedule.run_once(_CONFIRM_SECONDS, owner, "confirm", self._confirm)
            else:
                self._schedule.run_once(self._delays.injection, owner, bundle, self._inject)

    def is_up_to_date(self) -> bool:
        """Return True if every object has the CA that it asks for, as far as that CA exists."""
        for owner in self._recorder.every(*_INJECTABLE_KINDS):
            bundle = self._requested_bundle(owner)
            if not bundle:
                continue
            is_configuration = owner["kind"] in CONFIGURATION_KINDS
            is_injected = self._has_bundle(owner, bundle) if is_configuration else self._schedule.is_done(owner, bundle)
            if not is_injected:
                return False
        return True

    def is_pending(self, configuration: Object) -> bool:
        """Return True if the configuration will get a CA and does not have it yet."""
        if bundle := self._requested_bundle(configuration):
            return not (self._has_bundle(configuration, bundle) and self._schedule.is_done(configuration, "confirm"))
        source, plan = annotations_of(configuration).get(INJECT_FROM), self._memory.plan
        will_be_issued = plan is None or source in plan.signers
        return bool(source) and will_be_issued and not self._is_filled_by_hookrace(configuration)

    def _requested_bundle(self, owner: Object) -> str | None:
        """Return the CA that the owner's annotation leads to, or None if there is none yet."""
        annotations = annotations_of(owner)
        if not annotations.keys() & {INJECT_FROM, INJECT_FROM_SECRET} or self._is_filled_by_hookrace(owner):
            return None
        namespace, _, name = (annotations.get(INJECT_FROM) or annotations.get(INJECT_FROM_SECRET, "")).partition("/")
        if INJECT_FROM in annotations:
            certificate = self._recorder.latest(reference("cert-manager.io/v1", "Certificate", name, namespace))
            secret = self._recorder.latest(secret_of(certificate)) if certificate else None
        else:
            secret = self._recorder.latest(reference("v1", "Secret", name, namespace))
            if annotations_of(secret or {}).get(DIRECT_INJECTION) != "true":
                return None
        bundle: str | None = dig(secret, "data", "ca.crt")
        return bundle

    def _inject(self, owner: Object) -> None:
        """Use a forced server-side apply, as cainjector does since 1.21. That makes it an owner of each webhook."""
        client_config = {"caBundle": self._requested_bundle(owner)}
        change: Object
        if owner["kind"] in CONFIGURATION_KINDS:
            names = [webhook["name"] for webhook in self._webhooks_to_inject(owner)]
            change = {"webhooks": [{"name": name, "clientConfig": client_config} for name in names]}
        elif owner["kind"] == "APIService":
            change = {"spec": client_config}
        elif dig(self._api.get(owner), "spec", "conversion", "webhook"):
            change = {"spec": {"conversion": {"webhook": {"clientConfig": client_config}}}}
        else:
            return
        # With the uid, the apply cannot create an object that has just been deleted.
        metadata = {"name": name_of(owner), "uid": owner["metadata"]["uid"]}
        applied = {"apiVersion": owner["apiVersion"], "kind": owner["kind"], "metadata": metadata} | change
        self._api.apply(applied, manager="hookrace-cainjector")

    def _confirm(self, configuration: Object) -> None:
        """A busy API server can cache the version before an update until the next update, so make another."""
        for value in ("true", None):
            self._api.patch(configuration, {"metadata": {"annotations": {"hookrace.dev/confirmed": value}}})

    def _has_bundle(self, configuration: Object, bundle: str) -> bool:
        webhooks = self._webhooks_to_inject(configuration)
        return all(webhook["clientConfig"].get("caBundle") == bundle for webhook in webhooks)

    # Injecting where ExternalCertProvider writes would only start a fight between the two stand-ins.

    def _webhooks_to_inject(self, configuration: Object) -> list[Object]:
        bundles = self._bundles_of_hookrace(configuration)
        redirected = {name for bundle in bundles if bundle.redirect for name in bundle.webhooks}
        return [webhook for webhook in dig(configuration, "webhooks", default=[]) if webhook["name"] not in redirected]

    def _is_filled_by_hookrace(self, owner: Object) -> bool:
        """Return True if hookrace fills the whole object, and does not merely redirect some of its webhooks."""
        return any(not (bundle.redirect and bundle.webhooks) for bundle in self._bundles_of_hookrace(owner))

    def _bundles_of_hookrace(self, owner: Object) -> Sequence[BundleToFill]:
        if self._memory.plan is None:
            return ()
        ref = ObjectRef.of(owner)
        return [bundle for bundle in self._memory.plan.supplied.bundles if ObjectRef.of(bundle.owner) == ref]
