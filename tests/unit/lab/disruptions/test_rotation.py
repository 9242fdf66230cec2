"""The steps of a rotation, on the simulated cluster, with a simulated kubelet and server."""

from dataclasses import replace

import pytest
from unit.lab.manifests import gate

from hookrace.core import clock, events
from hookrace.core.kube import dig, has_condition, reference
from hookrace.install.plan import CertificateSupply
from hookrace.lab.disruptions.certificate_renewal import reloads, rotation
from hookrace.manifests import pem
from hookrace.stand_ins.pki import Authority, encoded

SECRET = reference("v1", "Secret", "tls", "gate")
CONFIGURATION = "MutatingWebhookConfiguration"
NEVER = float("inf")


def new_secret_data():
    authority = Authority()
    certificate, key = authority.issue(["gate.gate.svc"])
    return {"tls.crt": encoded(certificate), "tls.key": encoded(key), "ca.crt": encoded(authority.pem)}


class Gate:
    """A running install. Its pod's mount, and then its server, follow the Secret after the given delays."""

    def __init__(self, bench, monkeypatch, source, *, own_cert_manager=False):
        self.bench, self.server = bench, bench.server
        self.mount_seconds = self.reload_seconds = 0
        objects = gate()
        objects[4]["spec"]["template"]["spec"]["containers"][0]["livenessProbe"] = {"tcpSocket": {"port": 8443}}
        subject = bench.subject(objects)
        plan = subject.install.plan
        servers = tuple(
            replace(server, certificate_supplies=[CertificateSupply(source, "tls")]) for server in plan.servers
        )
        plan = replace(plan, servers=servers, runs_own_cert_manager=own_cert_manager)
        self.release = bench.lab.install(subject.with_install(replace(subject.install, plan=plan, copied_from=None)))
        self.original = new_secret_data()
        self._history = [(-NEVER, self.original["tls.crt"])]
        self.issue(self.original)
        self.server.on_change(self._note_change)
        monkeypatch.setattr(reloads, "has_current_mounts", self._has_current_mounts)
        for module in (reloads, rotation):
            monkeypatch.setattr(module, "served_certificate", self._served_certificate)

    def issue(self, data, *, inject=True):
        self.server.add(SECRET | {"data": data})
        if inject:
            configuration = self.server.find(CONFIGURATION, "gate")
            configuration["webhooks"][0]["clientConfig"]["caBundle"] = data["ca.crt"]
            configuration["metadata"]["managedFields"] = [{"manager": "helm"}]
            self.server.add(configuration)

    @property
    def secret_data(self):
        return dig(self.server.find("Secret", "tls"), "data")

    @property
    def ca_bundle(self):
        return self.server.find(CONFIGURATION, "gate")["webhooks"][0]["clientConfig"]["caBundle"]

    @property
    def served(self):
        return [event.serves for event in self.bench.events(events.CertificateServed)]

    @property
    def is_reusable(self):
        return self.bench.lifecycle.hand_over() is not None

    def _note_change(self, obj, gone):
        if obj["kind"] == "Secret" and not gone:
            self._history.append((clock.monotonic(), obj["data"]["tls.crt"]))

    def _certificate_of(self, seconds_ago):
        return [certificate for at, certificate in self._history if at <= clock.monotonic() - seconds_ago][-1]

    def _has_current_mounts(self, _engine, _pod, secret):
        return self._certificate_of(self.mount_seconds) == secret["data"]["tls.crt"]

    def _served_certificate(self, *_):
        return pem.certificates(self._certificate_of(self.mount_seconds + self.reload_seconds))[0]


@pytest.fixture
def make_gate(bench, monkeypatch):
    return lambda source, **options: Gate(bench, monkeypatch, source, **options)


@pytest.mark.parametrize(
    ("mount_seconds", "reload_seconds", "served"),
    [(0, 10, ["current"]), (60, 10, ["current"]), (0, NEVER, ["old"]), (60, NEVER, ["old"]), (NEVER, 0, [])],
)
def test_a_servers_time_to_reload_counts_from_the_refresh_of_its_mount(
    make_gate, mount_seconds, reload_seconds, served
):
    install = make_gate("static")
    install.mount_seconds, install.reload_seconds = mount_seconds, reload_seconds
    assert install.release.rotate_certificates() is None
    assert install.served == served
    assert bool(install.bench.events(events.NotTried)) == (mount_seconds == NEVER)
    assert (install.secret_data, install.ca_bundle) == (install.original, install.original["ca.crt"])
    assert install.is_reusable


@pytest.mark.parametrize(("message", "served"), [("Liveness probe failed", "current"), ("Startup probe failed", "old")])
def test_a_failing_liveness_probe_gives_the_kubelet_time_to_restart_the_server(make_gate, message, served):
    install = make_gate("static")
    install.reload_seconds = 40
    (pod,) = install.server.objects("Pod", "gate")
    failure = {"reason": "Unhealthy", "message": message, "involvedObject": {"uid": pod["metadata"]["uid"]}}
    install.bench.clock.call_later(10, lambda: install.server.add(reference("v1", "Event", "it", "gate") | failure))
    install.release.rotate_certificates()
    assert install.served == [served]


def test_the_ca_bundle_trusts_whichever_certificate_the_secret_holds_throughout_a_replacement(make_gate):
    install, states = make_gate("static"), []

    def note_state(_):
        chain = pem.certificates(install.secret_data["tls.crt"])
        states.append((install.secret_data["tls.crt"], pem.is_trusted(chain, pem.certificates(install.ca_bundle))))

    for kind in ("Secret", CONFIGURATION):
        install.server.after("update", kind, note_state)
    install.release.rotate_certificates()
    assert [is_trusted for _, is_trusted in set(states)] == [True, True]


def test_a_refused_replacement_is_undone_and_gives_the_reason(make_gate):
    install = make_gate("static")
    install.server.fail("update", CONFIGURATION, code=403, message="denied")
    assert "refused" in install.release.rotate_certificates()
    assert (install.secret_data, install.served, install.is_reusable) == (install.original, [], True)


@pytest.mark.parametrize("change", [{"immutable": True}, {"data": {"keystore.p12": encoded(b"0\x82\0")}}])
def test_a_secret_that_cannot_be_replaced_is_not_written(make_gate, change):
    install = make_gate("static")
    install.server.update(SECRET, change)
    assert install.release.rotate_certificates()
    assert install.server.requests_for("update", "Secret") == []


def test_a_deleted_secret_is_put_back_if_the_server_generates_no_other(make_gate):
    install = make_gate("own")
    assert install.release.rotate_certificates()
    assert len(install.server.requests_for("delete", "Secret")) == 1
    assert (install.secret_data, install.is_reusable) == (install.original, True)


@pytest.mark.parametrize(("inject", "reload_seconds"), [(True, 0), (True, NEVER), (False, 0)])
def test_the_cluster_is_reused_only_if_the_ca_bundle_trusts_what_the_server_serves(make_gate, inject, reload_seconds):
    install = make_gate("own")
    install.reload_seconds = reload_seconds
    install.server.after("delete", "Secret", lambda _: install.issue(new_secret_data(), inject=inject))
    assert install.release.rotate_certificates() is None
    (renewal,) = install.bench.events(events.CertificateRenewed)
    assert (renewal.method, renewal.is_new_trusted, renewal.is_old_trusted) == ("deletion", inject, not inject)
    assert install.is_reusable == (inject and not reload_seconds)


def test_a_real_cert_manager_is_asked_through_the_issuing_condition(make_gate):
    install = make_gate("own", own_cert_manager=True)

    def renew(certificate):
        if has_condition(certificate, "Issuing") and has_condition(certificate, "Ready"):
            install.bench.clock.call_later(2, lambda: install.issue(new_secret_data()))

    install.server.after("patch", "Certificate/status", renew)
    assert install.release.rotate_certificates() is None
    assert [renewal.method for renewal in install.bench.events(events.CertificateRenewed)] == ["cert-manager"]
    assert (install.served, install.server.requests_for("delete", "Secret")) == (["current"], [])
