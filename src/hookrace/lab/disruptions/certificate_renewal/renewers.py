"""The ways in which a new certificate gets into a Secret. There is one for each origin of a certificate."""

import base64
import datetime
from collections.abc import Callable
from functools import partial

from hookrace.cluster.api import Api
from hookrace.core import clock, events
from hookrace.core.kube import CONFIGURATION_KINDS, Object, describe, dig
from hookrace.driver.object_waits import ObjectWaits
from hookrace.install.plan.certificates.secret_contents import secret_data
from hookrace.lab.disruptions.certificate_renewal.ca_bundles import CaBundles
from hookrace.lab.disruptions.certificate_renewal.serving_secrets import ServingSecret, keys_holding
from hookrace.lab.disruptions.certificate_renewal.unowned_writes import edit_without_owning, restore_field_managers
from hookrace.manifests import pem
from hookrace.stand_ins.pki import Authority, encoded


class Renewer:
    """Has one Secret's certificate renewed. Each method may raise RequestRefused."""

    method: events.RenewalMethod
    description: str  # What `start` does, for the timeline.
    patience_seconds: float = 60  # How long the new certificate may take to appear in the Secret.
    placeholder: Object | None = None  # What the Secret holds until the new certificate appears.

    def start(self) -> None:
        raise NotImplementedError

    def cancel(self) -> None:
        """Undo `start`, which has brought no new certificate."""

    def restore_secret(self) -> None:
        """Put the old certificate back, if the new one must not outlast the test."""

    def restore_ca_bundles(self) -> None:
        """Put the old caBundles back. Call this only once the pods serve the old certificate again."""


class ByStandIn(Renewer):
    """One of hookrace's stand-ins issued the certificate, and issues the next."""

    def __init__(self, method: events.RenewalMethod, secret: ServingSecret, renew: Callable[[], None]) -> None:
        self.method = method
        self.description = f"the stand-in that issued the certificate in {secret.title} renews it"
        self._renew = renew

    def start(self) -> None:
        self._renew()


class ByCertManager(Renewer):
    """Asks a real cert-manager to renew, as `cmctl renew` does."""

    method = "cert-manager"

    def __init__(self, api: Api, certificate: Object) -> None:
        self.description = f"cert-manager is asked to renew {describe(certificate)}"
        self._api = api
        self._certificate = certificate

    def start(self) -> None:
        live = self._api.get(self._certificate)
        now = datetime.datetime.fromtimestamp(clock.now(), datetime.UTC)
        issuing = {
            "type": "Issuing",
            "status": "True",
            "reason": "ManuallyTriggered",
            "message": "hookrace asked for a renewal",
            "observedGeneration": live["metadata"]["generation"],
            "lastTransitionTime": now.strftime("%Y-%m-%dT%H:%M:%SZ"),
        }
        others = [entry for entry in dig(live, "status", "conditions", default=[]) if entry["type"] != "Issuing"]
        self._api.patch(live, {"status": {"conditions": [*others, issuing]}}, subresource="status")


class ByDeletion(Renewer):
    """Takes the certificate away from the running program that generated it, so that the program generates another."""

    method = "deletion"
    # A generator that watches its Secret reacts at once. One that does not may wait for hours.
    patience_seconds = 10

    def __init__(self, api: Api, secret: ServingSecret, shipped: Object | None) -> None:
        """`shipped` is the Secret as the input has it, if the input does."""
        self.description = f"{secret.title} is {'reset to what the manifests have' if shipped else 'deleted'}"
        self._api = api
        self._original = secret.original
        self.placeholder = {"data": secret_data(shipped)} if shipped else None

    def start(self) -> None:
        if self.placeholder:
            # The deploy tool would create the Secret again, and the program may only be able to fill it.
            _set_data(self._api, self._original, self.placeholder["data"])
        else:
            self._api.delete(self._original)

    def cancel(self) -> None:
        if self._api.find(self._original):
            _set_data(self._api, self._original, self._original["data"])
        else:
            assigned_by_api_server = ("uid", "resourceVersion", "creationTimestamp")
            metadata = {
                name: value for name, value in self._original["metadata"].items() if name not in assigned_by_api_server
            }
            self._api.create(self._original | {"metadata": metadata})
        restore_field_managers(self._api, self._original)


class ByReplacement(Renewer):
    """Replaces a certificate that nothing renews, as a careful person would: every caBundle gets the new CA first.

    Everything is put back afterwards. The next upgrade would otherwise overwrite the caBundles under the running pods.
    """

    method = "replacement"

    def __init__(self, api: Api, object_waits: ObjectWaits, secret: ServingSecret, bundles: CaBundles) -> None:
        self.description = f"the caBundles get a second CA, and {secret.title} then gets a certificate from that CA"
        self._api = api
        self._object_waits = object_waits
        self._secret = secret
        self._bundles = bundles
        self._authority = Authority()

    def start(self) -> None:
        secret, old_data = self._secret, self._secret.original["data"]
        serving_keys = keys_holding(secret.old_chain[0], secret.original)
        # An injector may keep the caBundles equal to the CA in the Secret, so that gets the new CA too.
        both_cas = {
            key: self._with_new_ca(value)
            for key, value in old_data.items()
            if key not in serving_keys and pem.is_trusted(secret.old_chain, pem.certificates(value))
        }
        _set_data(self._api, secret.original, old_data | both_cas)
        self._write_ca_bundles(self._with_new_ca)
        certificate = self._authority.reissue(secret.old_chain[0].parsed)
        renewed = {key: encoded(pem.with_certificate(old_data[key], certificate)) for key in serving_keys}
        _set_data(self._api, secret.original, old_data | both_cas | renewed)

    def cancel(self) -> None:
        self.restore_secret()
        self.restore_ca_bundles()

    def restore_secret(self) -> None:
        _set_data(self._api, self._secret.original, self._secret.original["data"])

    def restore_ca_bundles(self) -> None:
        self._write_ca_bundles(lambda old_bundle: old_bundle)

    def _with_new_ca(self, bundle: str) -> str:
        return encoded(base64.b64decode(bundle).rstrip() + b"\n" + self._authority.pem)

    def _write_ca_bundles(self, from_old_bundle: Callable[[str], str]) -> None:
        def edit(original: Object, live: Object) -> None:
            old_configs = self._bundles.client_configs_in(original)
            for path, client_config in self._bundles.client_configs_in(live).items():
                client_config["caBundle"] = from_old_bundle(old_configs[path]["caBundle"])

        for holder in self._bundles.holders:
            edit_without_owning(self._api, holder, partial(edit, holder))
        for holder in self._bundles.holders:
            if holder["kind"] in CONFIGURATION_KINDS:
                self._object_waits.wait_for_configuration_writes(holder)


def _set_data(api: Api, secret: Object, data: dict[str, str]) -> None:
    edit_without_owning(api, secret, lambda live: live.update(data=data))
