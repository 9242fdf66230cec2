"""What hookrace writes in place of something outside the install, on the fake API server and the fake clock."""

import base64

import pytest
from unit.samples import configuration, obj, webhook

from hookrace.core.kube import reference
from hookrace.install.plan import BundleToFill, CertificateWrites, SecretToFill
from hookrace.manifests import pem
from hookrace.stand_ins import StandInMemory
from hookrace.stand_ins.external_certificates import ExternalCertProvider
from hookrace.stand_ins.schedule import Delays

SECRET = reference("v1", "Secret", "serving", "guard")
NAMES = ["guard.example.com"]
ADDED_SERVICE = obj("v1", "Service", "standin-1", "guard", spec={"clusterIP": "192.0.2.9"})


@pytest.fixture
def api(rig):
    rig.record_namespaces("guard")
    rig.connection.api.create(obj("v1", "Namespace", "guard"))
    return rig.connection.api


def provider_of(rig, work, **delays):
    provider = ExternalCertProvider(rig.connection.api, rig.recorder, StandInMemory(), Delays(**delays))
    provider.set_writes(work)
    return provider


def client_config(api):
    return api.get(configuration())["webhooks"][0]["clientConfig"]


def test_a_secret_is_created_after_the_delay_under_every_name_that_the_server_reads(rig, api):
    provider = provider_of(
        rig, CertificateWrites([SecretToFill(SECRET, ["guard.guard.svc"], {"cert": "tls.crt"})]), certificate_seconds=4
    )
    assert provider.reconcile() == pytest.approx(4)
    assert api.find(SECRET) is None
    rig.clock.advance(4)
    provider.reconcile()
    data = api.get(SECRET)["data"]
    assert data["cert"] == data["tls.crt"]
    assert pem.dns_names(pem.certificates(data["cert"])[0]) == ["guard.guard.svc"]


def test_a_shipped_secret_is_filled_only_once_it_exists_and_stays_the_installs(rig, api):
    provider = provider_of(rig, CertificateWrites([SecretToFill(SECRET, ["guard.guard.svc"], is_in_the_input=True)]))
    provider.reconcile()
    assert api.find(SECRET) is None
    api.create(SECRET)
    provider.reconcile()
    assert "tls.key" in api.get(SECRET)["data"]
    (release_of_ownership,) = rig.server.requests_for("patch", "Secret")
    assert release_of_ownership.body == {"metadata": {"managedFields": [{}]}}


def test_a_ca_bundle_waits_for_the_ca_in_its_secret(rig, api):
    provider = provider_of(rig, CertificateWrites(bundles=[BundleToFill(configuration(), NAMES, from_secret=SECRET)]))
    api.create(configuration())
    provider.reconcile()
    assert provider.is_pending(api.get(configuration()))
    data = {name: base64.b64encode(name.encode()).decode() for name in ("cert", "ca.key", "ca")}
    api.create(SECRET | {"data": data})
    provider.reconcile()
    provider.reconcile()
    assert client_config(api)["caBundle"] == data["ca"]
    assert not provider.is_pending(api.get(configuration()))


@pytest.mark.parametrize(
    ("written", "redirected"),
    [
        ({"url": "https://outside.invalid/token"}, {"url": "https://192.0.2.9/"}),
        (
            {"service": {"name": "a", "namespace": "b", "path": "/c"}},
            {"service": {"name": "standin-1", "namespace": "guard", "port": 443, "path": "/c"}},
        ),
    ],
)
def test_a_call_to_a_server_elsewhere_is_redirected_without_the_injection_delay(rig, api, written, redirected):
    bundle = BundleToFill(configuration(), NAMES, redirect_to_service=ADDED_SERVICE, keeps_expired_ca=True)
    api.create(ADDED_SERVICE)
    api.create(configuration(webhook(clientConfig=written)))
    provider_of(rig, CertificateWrites(bundles=[bundle]), injection_seconds=30).reconcile()
    assert client_config(api) == redirected
