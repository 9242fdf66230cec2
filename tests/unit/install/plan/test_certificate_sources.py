"""Where a server's certificate comes from, and who fills its caBundle."""

import pytest
from unit.install.plan.parts import IMAGE, TLS_MOUNT, TLS_VOLUME, calling, encoded, fault_names, may, plan_of, toy_in
from unit.samples import configuration, manifest_of, obj, service, webhook, workload

from hookrace.core.kube import name_of
from hookrace.core.labels import ALLOW_DIRECT_INJECTION, INJECT_CA_FROM, INJECT_CA_FROM_SECRET
from hookrace.install.plan import certificate_faults, plan_for
from hookrace.stand_ins.pki import Authority

HOST = "guard.guard.svc"
CA = Authority()
SERVER = workload(container=TLS_MOUNT, pod=TLS_VOLUME)
EMPTY_SECRET = obj("v1", "Secret", "serving", "guard")
INJECTS = may("validatingwebhookconfigurations", "admissionregistration.k8s.io", "get", "update")
EXPIRED, _ = CA.issue(["ca"], seconds=-60)


def annotated(annotations, *webhooks):
    return configuration(*webhooks, metadata={"annotations": annotations})


INJECTED = annotated({INJECT_CA_FROM: "guard/serving"})


def issuer(namespace="guard"):
    return obj("cert-manager.io/v1", "Issuer", "self", namespace, spec={"selfSigned": {}})


def certificate(namespace="guard", **spec):
    spec = {"secretName": "serving", "dnsNames": [HOST], "issuerRef": {"name": "self"}} | spec
    return obj("cert-manager.io/v1", "Certificate", "serving", namespace, spec=spec)


def static_secret(host=HOST, seconds=3600, **metadata):
    chain, key = CA.issue([host], seconds=seconds)
    return obj(
        "v1", "Secret", "serving", "guard", metadata=metadata, data={"tls.crt": encoded(chain), "tls.key": encoded(key)}
    )


def certgen(verb, *flags):
    arguments = [verb, "--namespace=guard", *flags]
    return workload(f"certgen-{verb}", "Job", {"args": arguments}, {"restartPolicy": "Never"})


TRUSTING = configuration(calling(ca_bundle=CA.pem))
FAULTY_INSTALLS = {
    "client-auth-only": [issuer(), certificate(usages=["client auth"]), INJECTED],
    "issuer-elsewhere": [issuer("other"), certificate(), INJECTED],
    "in-another-namespace": [issuer("other"), certificate("other")],
    "ca-bundle-fixed": [issuer(), certificate(), TRUSTING],
    "issued-without-dns-name": [static_secret("guard.default.svc"), TRUSTING],
    "expired": [static_secret(seconds=-60), TRUSTING],
    "signed-by-another-ca": [static_secret(), configuration(calling(ca_bundle=Authority().pem))],
    "ca-bundle-empty": [static_secret()],
    "secret-withheld": [static_secret(), annotated({INJECT_CA_FROM_SECRET: "guard/serving"})],
    "ca-expired": [configuration(calling(ca_bundle=EXPIRED))],
    "may-not-fill": [EMPTY_SECRET, *INJECTS],
    "secret-not-created": [certgen("create", f"--host={HOST}", "--secret-name=other")],
}


@pytest.mark.parametrize("name", FAULTY_INSTALLS)
def test_a_fault_is_reported_once_and_hookrace_does_not_cover_it_up(name):
    plan = plan_of(SERVER, *FAULTY_INSTALLS[name])
    (misconfiguration,) = plan.misconfigurations
    assert misconfiguration.fault.name == name
    objects_at_fault = (misconfiguration.fault.ref, misconfiguration.client_configs[0].bundle_holder.ref)
    assert any(ref.name in misconfiguration.description for ref in objects_at_fault)
    assert not plan.writes_by_hookrace.bundles


@pytest.mark.parametrize(
    ("first_bundle", "text"), [(CA.pem, "no caBundle for b.example.com,"), (None, "no caBundle,")], ids=["one", "all"]
)
def test_a_webhook_without_a_ca_bundle_is_named_if_the_others_have_one(first_bundle, text):
    webhooks = configuration(calling(ca_bundle=first_bundle), calling("b.example.com"))
    (misconfiguration,) = plan_of(SERVER, static_secret(), webhooks).misconfigurations
    assert text in misconfiguration.description


@pytest.mark.parametrize(
    ("objects", "source"),
    [
        ([issuer(), certificate(), INJECTED], "cert-manager"),
        ([static_secret(), TRUSTING], "static"),
        (
            [
                static_secret(annotations={ALLOW_DIRECT_INJECTION: "true"}),
                annotated({INJECT_CA_FROM_SECRET: "guard/serving"}),
            ],
            "static",
        ),
        (
            [
                certgen("create", f"--host={HOST}", "--secret-name=serving"),
                certgen("patch", "--webhook-name=guard", "--secret-name=serving"),
            ],
            "program",
        ),
        ([EMPTY_SECRET, *INJECTS, *may("secrets", "", "update")], "program"),
    ],
)
def test_an_install_that_provides_its_own_certificate_gets_nothing_from_hookrace(objects, source):
    plan = plan_of(SERVER, *objects)
    assert (plan.servers[0].certificate_sources, fault_names(plan)) == ({source}, [])
    assert (plan.writes_by_hookrace.secrets, plan.writes_by_hookrace.bundles) == ((), ())
    assert toy_in(plan).listeners[0].certificate_folders[0].endswith("/tls")


def test_a_program_that_may_write_the_secret_and_the_ca_bundle_has_its_stand_in_do_so():
    work = toy_in(plan_of(SERVER, EMPTY_SECRET, *INJECTS, *may("secrets", "", "update"))).certificate_writes
    assert [name_of(to_fill.secret) for to_fill in work.secrets] == ["serving"]
    assert [bundle.webhook_names for bundle in work.bundles] == [("guard.example.com",)]


def test_hookrace_fills_what_no_program_may_under_the_names_that_the_server_reads():
    server = workload(container=TLS_MOUNT | {"args": ["--key=/tls/key.pem", "--cert=/tls/cert.pem"]}, pod=TLS_VOLUME)
    plan = plan_of(server, EMPTY_SECRET)
    (to_fill,) = plan.writes_by_hookrace.secrets
    assert (to_fill.keys, to_fill.is_in_the_input) == ({"key.pem": "tls.key", "cert.pem": "tls.crt"}, True)
    assert (len(plan.writes_by_hookrace.bundles), toy_in(plan).certificate_writes) == (1, None)


def test_a_secret_that_two_servers_mount_is_filled_once_for_both():
    second_service = obj("v1", "Service", "second", "guard", spec=service(selector={"app": "second"})["spec"])
    second_server = workload("second", container=TLS_MOUNT, pod=TLS_VOLUME)
    both = configuration(calling(), calling("second.example.com", service="second"))
    (to_fill,) = plan_of(SERVER, second_service, second_server, both).writes_by_hookrace.secrets
    assert to_fill.dns_names == (HOST, "second.guard.svc")


def test_hookrace_copies_the_ca_of_a_real_program_that_may_not_inject_it():
    other_role = may("mutatingwebhookconfigurations", "admissionregistration.k8s.io", "update")
    plan = plan_of(SERVER, EMPTY_SECRET, *other_role, *may("secrets", "", "update"), real_images={IMAGE: "loaded"})
    assert (plan.servers[0].certificate_sources, plan.writes_by_hookrace.secrets) == ({"own"}, ())
    assert [name_of(bundle.from_secret) for bundle in plan.writes_by_hookrace.bundles] == ["serving"]


def test_a_certificate_for_a_wrongly_called_name_masks_its_own_fault():
    wrong_call = annotated({INJECT_CA_FROM: "guard/serving"}, calling(namespace="system"))
    (misconfiguration,) = plan_of(
        SERVER, issuer(), certificate(dnsNames=["guard.system.svc"]), wrong_call
    ).misconfigurations
    (masked,) = misconfiguration.masked_faults
    assert misconfiguration.fault.name == "not-called"
    assert isinstance(masked, certificate_faults.DnsNameMissing)
    assert masked.hosts_to_add == (HOST,)


@pytest.mark.parametrize(("ca_bundle", "faults"), [(EXPIRED, ["ca-expired"]), (CA.pem, [])], ids=["expired", "valid"])
def test_a_stand_in_for_a_server_elsewhere_does_not_hide_an_expired_ca(ca_bundle, faults):
    outside = webhook(clientConfig={"url": "https://outside.invalid", "caBundle": encoded(ca_bundle)})
    plan = plan_for(manifest_of(configuration(outside)))
    assert fault_names(plan) == faults
    assert [bundle.keeps_expired_ca for bundle in plan.writes_by_hookrace.bundles] == [bool(faults)]
