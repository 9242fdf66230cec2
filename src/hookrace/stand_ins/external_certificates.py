"""A stand-in for whatever outside the install would provide its certificates and caBundles.

It also redirects the webhooks whose server is outside the install to the stand-in that hookrace adds.
"""

from collections.abc import Sequence
from copy import deepcopy
from functools import partial

from hookrace.cluster.api import Api
from hookrace.core.kube import Object, ObjectRef, dig, name_of, namespace_of, reference
from hookrace.install.plan import BundleToFill, CertificateWrites, SecretToFill
from hookrace.recording.recorder import Recorder
from hookrace.stand_ins.cluster_memory import StandInMemory
from hookrace.stand_ins.schedule import Delays, Schedule

FIELD_MANAGER = "hookrace-outside"  # The field manager of ExternalCertProvider's writes.


class ExternalCertProvider:
    """A controller that fills the Secrets and caBundles listed in `Plan.writes_by_hookrace`."""

    def __init__(self, api: Api, recorder: Recorder, memory: StandInMemory, delays: Delays) -> None:
        self._api = api
        self._recorder = recorder
        self._ca = memory.ca
        self._delays = delays
        self._schedule = Schedule(recorder, memory.due_times)
        self._certificate_writes = CertificateWrites()

    def set_writes(self, certificate_writes: CertificateWrites) -> None:
        """Fill these Secrets and caBundles from now on."""
        self._certificate_writes = certificate_writes

    def reconcile(self) -> float | None:
        """Perform the writes that are due, and return the seconds until the next write is due."""
        for to_fill in self._certificate_writes.secrets:
            self._reconcile_secret(to_fill)
        for bundle_holder in dict.fromkeys(ObjectRef.of(bundle.holder) for bundle in self._certificate_writes.bundles):
            self._reconcile_bundles(self._bundles_of(bundle_holder))
        return self._schedule.seconds_to_next

    def renew(self, secret: Object) -> None:
        """Have the next `reconcile` write a new certificate from the same CA into this Secret."""
        for to_fill in self._certificate_writes.secrets:
            if ObjectRef.of(to_fill.secret) == ObjectRef.of(secret):
                self._ca.renew(to_fill.dns_names)

    def is_pending(self, configuration: Object) -> bool:
        """Return True if this version of a live webhook configuration has yet to be edited."""
        bundles = self._bundles_of(ObjectRef.of(configuration))
        return bool(bundles) and not self._schedule.is_done(configuration, self._ca_bundle_values(bundles))

    def _reconcile_secret(self, to_fill: SecretToFill) -> None:
        live = self._recorder.latest_state(to_fill.secret)
        data = self._ca.secret_data(to_fill.dns_names, to_fill.keys)
        if data.items() <= dig(live, "data", default={}).items():
            return
        # The delay counts from when the Secret could first be written.
        trigger = live
        if not live and not to_fill.is_in_the_input:
            trigger = self._recorder.latest_state(reference("v1", "Namespace", namespace_of(to_fill.secret)))
        if trigger:
            self._schedule.run_once(
                self._delays.certificate_seconds,
                trigger,
                name_of(to_fill.secret),
                lambda _: self._fill_secret(to_fill, data),
                allowed=self._delays.may_issue(),
            )

    def _reconcile_bundles(self, bundles: Sequence[BundleToFill]) -> None:
        """Schedule the update of one object's caBundles. All `bundles` must belong to that object."""
        bundle_holder = self._recorder.latest_state(bundles[0].holder)
        if not bundle_holder:
            return
        cas = self._ca_bundle_values(bundles)
        if all(cas):
            # Delay only the first injection, whose timing is part of the install under test. A redirect is hookrace's
            # own edit, so delaying it would cause failures that cannot happen on a real cluster.
            is_delayed = bundle_holder["metadata"].get("generation") == 1 and not any(
                bundle.redirect_to_service for bundle in bundles
            )
            delay = self._delays.injection_seconds if is_delayed else 0
            self._schedule.run_once(delay, bundle_holder, cas, partial(self._edit_bundle_holder, bundles))

    def _bundles_of(self, bundle_holder: ObjectRef) -> list[BundleToFill]:
        return [bundle for bundle in self._certificate_writes.bundles if ObjectRef.of(bundle.holder) == bundle_holder]

    def _ca_bundle_values(self, bundles: Sequence[BundleToFill]) -> tuple[str, ...]:
        return tuple(self._ca_bundle_value(bundle) for bundle in bundles)

    def _ca_bundle_value(self, bundle: BundleToFill) -> str:
        """Return the value of the caBundle, or an empty string while its Secret holds no certificate."""
        if not bundle.from_secret:
            return self._ca.bundle
        data = dig(self._recorder.latest_state(bundle.from_secret), "data", default={})
        certificates = [name for name in data if "key" not in name.lower() and data[name]]
        cas = [name for name in certificates if "ca" in name.lower()]
        return str(data[(cas or certificates)[0]]) if certificates else ""

    def _fill_secret(self, to_fill: SecretToFill, data: dict[str, str]) -> None:
        written = self._api.apply(to_fill.secret | {"data": data}, manager=FIELD_MANAGER).obj
        if to_fill.is_in_the_input:
            self._give_up_field_ownership(written)

    def _edit_bundle_holder(self, bundles: Sequence[BundleToFill], bundle_holder: Object) -> None:
        current = self._api.get(bundle_holder)
        edited = deepcopy(current)
        for bundle in bundles:
            for client_config in _client_configs(edited, bundle.webhook_names):
                if not bundle.keeps_expired_ca:
                    client_config["caBundle"] = self._ca_bundle_value(bundle)
                if bundle.redirect_to_service:
                    self._redirect(client_config, bundle.redirect_to_service)
        if edited != current:
            self._give_up_field_ownership(self._api.update(edited, manager=FIELD_MANAGER).obj)

    def _redirect(self, client_config: Object, service: Object) -> None:
        if "url" in client_config:
            address = dig(self._api.get(service), "spec", "clusterIP")
            client_config["url"] = f"https://{address}/"  # The original path is dropped, since it may hold a token.
        else:
            client_config["service"] |= {"name": name_of(service), "namespace": namespace_of(service), "port": 443}

    def _give_up_field_ownership(self, obj: Object) -> None:
        """Remove this stand-in from the object's managedFields.

        Otherwise the install's next server-side apply could conflict with a manager that no real cluster has.
        """
        entries = dig(obj, "metadata", "managedFields", default=[])
        others = [entry for entry in entries if entry["manager"] != FIELD_MANAGER]
        self._api.patch(obj, {"metadata": {"managedFields": others or [{}]}})  # [{}] clears the list.


def _client_configs(bundle_holder: Object, webhook_names: Sequence[str]) -> list[Object]:
    """Return the parts of a webhook configuration, a CRD or an APIService that hold a caBundle."""
    if bundle_holder["kind"] == "APIService":
        return [bundle_holder["spec"]]
    if conversion := dig(bundle_holder, "spec", "conversion", "webhook", "clientConfig"):
        return [conversion]
    return [
        webhook["clientConfig"] for webhook in bundle_holder.get("webhooks", []) if webhook["name"] in webhook_names
    ]
