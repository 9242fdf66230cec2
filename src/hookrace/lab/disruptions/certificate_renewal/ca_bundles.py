"""Reads the caBundles with which the API server verifies a server."""

from collections.abc import Sequence

from hookrace.cluster.api import Api
from hookrace.core.kube import CONFIGURATION_KINDS, Object, ObjectRef, dig
from hookrace.install.model import Install
from hookrace.lab.disruptions.certificate_renewal.serving_secrets import ServingSecret
from hookrace.manifests import pem
from hookrace.recording.recorder import Recorder


class CaBundles:
    """The caBundles that trusted a Secret's certificate before the renewal."""

    def __init__(self, api: Api, recorder: Recorder, install: Install, secret: ServingSecret) -> None:
        self._api = api
        self._services = {(server.namespace, name) for server in secret.servers for name in server.service_names}
        conversions = [webhook.configuration.obj for webhook in install.webhooks if webhook.is_conversion]
        candidates = [
            *recorder.objects_of_kind(*CONFIGURATION_KINDS, "APIService"),
            *map(install.renaming.rename_object, conversions),
        ]
        self._paths: dict[ObjectRef, list[str]] = {}
        # The webhook configurations, CRDs and APIServices that have these caBundles, as they were before the renewal.
        self.holders: list[Object] = []
        for holder in filter(None, map(api.find, candidates)):
            paths = [
                path
                for path, client_config in _client_configs_by_path(holder).items()
                if self._calls_the_server(client_config) and _trusts(client_config, secret.old_chain)
            ]
            if paths:
                self._paths[ObjectRef.of(holder)] = paths
                self.holders.append(holder)

    def client_configs_in(self, holder: Object) -> dict[str, Object]:
        """Return the parts of a version of one of the `holders` that have these caBundles."""
        paths = self._paths[ObjectRef.of(holder)]
        return {path: config for path, config in _client_configs_by_path(holder).items() if path in paths}

    def all_trust(self, chain: Sequence[pem.Certificate]) -> bool:
        """Return True if each of these caBundles trusts the chain now."""
        return all(
            _trusts(client_config, chain)
            for holder in filter(None, map(self._api.find, self.holders))
            for client_config in self.client_configs_in(holder).values()
        )

    def _calls_the_server(self, client_config: Object) -> bool:
        service = client_config.get("service")
        return not service or (service["namespace"], service["name"]) in self._services


def _trusts(client_config: Object, chain: Sequence[pem.Certificate]) -> bool:
    return pem.is_trusted(chain, pem.certificates(client_config.get("caBundle", "")))


def _client_configs_by_path(holder: Object) -> dict[str, Object]:
    if holder["kind"] == "APIService":
        return {"spec": holder["spec"]}
    if conversion := dig(holder, "spec", "conversion", "webhook", "clientConfig"):
        return {"spec.conversion": conversion}
    return {f"webhooks[{webhook['name']}]": webhook["clientConfig"] for webhook in dig(holder, "webhooks", default=[])}
