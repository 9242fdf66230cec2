"""Injects CAs into the caBundle fields of objects that have cert-manager's inject-ca-from annotations."""

from collections.abc import Sequence

from hookrace.cluster.api import Api
from hookrace.core.kube import CONFIGURATION_KINDS, Object, ObjectRef, annotations_of, dig, name_of, reference
from hookrace.core.labels import ALLOW_DIRECT_INJECTION, INJECT_CA_FROM, INJECT_CA_FROM_SECRET
from hookrace.install.plan import BundleToFill
from hookrace.recording.recorder import Recorder
from hookrace.stand_ins.cert_manager.issuer import secret_of
from hookrace.stand_ins.cluster_memory import StandInMemory
from hookrace.stand_ins.schedule import Delays, Schedule

_CACHE_REFRESH_SECONDS = 0.3
_INJECTABLE_KINDS = (*CONFIGURATION_KINDS, "CustomResourceDefinition", "APIService")


class CaInjector:
    """Does the work of cert-manager's cainjector."""

    def __init__(self, api: Api, recorder: Recorder, memory: StandInMemory, delays: Delays) -> None:
        self._api = api
        self._recorder = recorder
        self._memory = memory
        self._delays = delays
        self._schedule = Schedule(recorder, memory.due_times)

    def reconcile(self) -> None:
        for target in self._recorder.objects_of_kind(*_INJECTABLE_KINDS):
            bundle = self._requested_bundle(target)
            if not bundle:
                continue
            if target["kind"] in CONFIGURATION_KINDS and self._has_bundle(target, bundle):
                self._schedule.run_once(_CACHE_REFRESH_SECONDS, target, "confirm", self._force_cache_refresh)
            else:
                self._schedule.run_once(self._delays.injection_seconds, target, bundle, self._inject)

    def is_up_to_date(self) -> bool:
        """Return True if every annotated object has the CA that it requests. CAs that do not exist yet are ignored."""
        for target in self._recorder.objects_of_kind(*_INJECTABLE_KINDS):
            bundle = self._requested_bundle(target)
            if not bundle:
                continue
            is_configuration = target["kind"] in CONFIGURATION_KINDS
            is_injected = (
                self._has_bundle(target, bundle) if is_configuration else self._schedule.is_done(target, bundle)
            )
            if not is_injected:
                return False
        return True

    def is_pending(self, configuration: Object) -> bool:
        """Return True if the configuration will get a CA and does not have it yet."""
        if bundle := self._requested_bundle(configuration):
            return not (self._has_bundle(configuration, bundle) and self._schedule.is_done(configuration, "confirm"))
        source, plan = annotations_of(configuration).get(INJECT_CA_FROM), self._memory.plan
        will_be_issued = plan is None or source in plan.signers
        return bool(source) and will_be_issued and not self._is_filled_by_external_provider(configuration)

    def _requested_bundle(self, target: Object) -> str | None:
        """Return the CA that the object's annotation refers to, or None if that CA does not exist yet."""
        annotations = annotations_of(target)
        if not annotations.keys() & {INJECT_CA_FROM, INJECT_CA_FROM_SECRET} or self._is_filled_by_external_provider(
            target
        ):
            return None
        namespace, _, name = (annotations.get(INJECT_CA_FROM) or annotations.get(INJECT_CA_FROM_SECRET, "")).partition(
            "/"
        )
        if INJECT_CA_FROM in annotations:
            certificate = self._recorder.latest_state(reference("cert-manager.io/v1", "Certificate", name, namespace))
            secret = self._recorder.latest_state(secret_of(certificate)) if certificate else None
        else:
            secret = self._recorder.latest_state(reference("v1", "Secret", name, namespace))
            if annotations_of(secret or {}).get(ALLOW_DIRECT_INJECTION) != "true":
                return None
        bundle: str | None = dig(secret, "data", "ca.crt")
        return bundle

    def _inject(self, target: Object) -> None:
        """Inject the CA by forced server-side apply, as cainjector has done since version 1.21.

        The apply makes the injector a field manager of each webhook entry.
        """
        client_config = {"caBundle": self._requested_bundle(target)}
        change: Object
        if target["kind"] in CONFIGURATION_KINDS:
            names = [webhook["name"] for webhook in self._webhooks_to_inject(target)]
            change = {"webhooks": [{"name": name, "clientConfig": client_config} for name in names]}
        elif target["kind"] == "APIService":
            change = {"spec": client_config}
        elif dig(self._api.get(target), "spec", "conversion", "webhook"):
            change = {"spec": {"conversion": {"webhook": {"clientConfig": client_config}}}}
        else:
            return
        # Include the uid, so that the apply cannot recreate an object that has just been deleted.
        metadata = {"name": name_of(target), "uid": target["metadata"]["uid"]}
        applied = {"apiVersion": target["apiVersion"], "kind": target["kind"], "metadata": metadata} | change
        self._api.apply(applied, manager="hookrace-cainjector")

    def _force_cache_refresh(self, configuration: Object) -> None:
        """Add and remove an annotation, to make the API server reload the webhook configuration.

        A busy API server can keep using the version from before the injection until the next update.
        """
        for value in ("true", None):
            self._api.patch(configuration, {"metadata": {"annotations": {"hookrace.dev/confirmed": value}}})

    def _has_bundle(self, configuration: Object, bundle: str) -> bool:
        webhooks = self._webhooks_to_inject(configuration)
        return all(webhook["clientConfig"].get("caBundle") == bundle for webhook in webhooks)

    # Skip the caBundles that ExternalCertProvider writes. Otherwise the two stand-ins would overwrite each other.

    def _webhooks_to_inject(self, configuration: Object) -> list[Object]:
        bundles = self._external_provider_bundles(configuration)
        redirected = {name for bundle in bundles if bundle.redirect_to_service for name in bundle.webhook_names}
        return [webhook for webhook in dig(configuration, "webhooks", default=[]) if webhook["name"] not in redirected]

    def _is_filled_by_external_provider(self, target: Object) -> bool:
        """Return True if ExternalCertProvider fills all of the object's caBundles, not only redirected webhooks."""
        return any(
            not (bundle.redirect_to_service and bundle.webhook_names)
            for bundle in self._external_provider_bundles(target)
        )

    def _external_provider_bundles(self, target: Object) -> Sequence[BundleToFill]:
        if self._memory.plan is None:
            return ()
        ref = ObjectRef.of(target)
        return [bundle for bundle in self._memory.plan.writes_by_hookrace.bundles if ObjectRef.of(bundle.holder) == ref]
