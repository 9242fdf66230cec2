"""Discovering run-time webhooks, and making the result."""

import signal
from types import SimpleNamespace

import pytest
from unit.runner.simulation import StubLab
from unit.samples import configuration, empty_image, obj

from hookrace.cluster.settings import ClusterSettings
from hookrace.core import stop
from hookrace.core.errors import InputError, Interrupted, MachineError
from hookrace.runner.run_outcomes import drop_needless_files
from hookrace.runner.session import Session
from hookrace.runner.signals import stopped_by_signals

PASSWORD = "hunter2-Zq81xK"


@pytest.fixture
def session(simulation):
    with Session(ClusterSettings()) as session:
        yield session


@pytest.fixture
def registering_subject(simulation, tmp_path):
    """An install with no webhook configuration, whose real server may create one."""
    return simulation.subject(with_webhook=False, images=[empty_image(tmp_path, "acme/guard:1")])


def let_servers_register(monkeypatch, registered):
    monkeypatch.setattr(StubLab, "install", lambda *arguments: SimpleNamespace(registered=registered), raising=False)


def test_an_install_with_no_real_server_needs_no_discovery(simulation, session):
    subject = simulation.subject()
    discovered, outcome = session.discover_webhooks(subject)
    assert (discovered.install, outcome, simulation.clusters) == (subject.install, None, [])


def test_webhooks_are_discovered_once_for_all_variants(simulation, session, registering_subject, monkeypatch):
    let_servers_register(monkeypatch, lambda: [configuration()])
    variants = [simulation.variant(name, subject=registering_subject) for name in ("one", "two")]
    one, two = session.with_discovered_webhooks(variants)
    assert len(simulation.clusters) == 1
    assert one.loaded_install is two.loaded_install
    assert (len(one.loaded_install.webhooks), len(registering_subject.install.webhooks)) == (1, 0)
    session.run([one, two])
    assert [len(chain) for chain in simulation.chains()].count(0) == 1  # No second cluster discovered them again.


def test_an_install_that_registers_nothing_cannot_run_scenarios(simulation, session, registering_subject, monkeypatch):
    let_servers_register(monkeypatch, list)
    with pytest.raises(InputError):
        session.with_discovered_webhooks([simulation.variant("one", subject=registering_subject)])


def test_a_failed_discovery_is_not_taken_for_an_install_without_webhooks(session, registering_subject, monkeypatch):
    def fail():
        raise MachineError("the node is gone")

    let_servers_register(monkeypatch, fail)
    with pytest.raises(MachineError, match="the node is gone"):
        session.discover_webhooks(registering_subject)


def test_outcomes_are_judged_as_observed_and_only_the_result_is_redacted(simulation):
    def quote_the_password(lab):
        raise MachineError(f"cannot log in with {PASSWORD}")

    secret = obj("v1", "Secret", "login", "guard", stringData={"password": PASSWORD})
    subject = simulation.subject(secret)
    run = simulation.run(
        [simulation.variant("leaky", then=quote_the_password, subject=subject), simulation.variant("toy")]
    )
    result = run.result()
    assert PASSWORD in run.outcomes[0].cause.summary
    assert PASSWORD not in result.model_dump_json() + "".join(simulation.said)
    assert [report.name for report in result.installs] == [run.outcomes[0].install]
    drop_needless_files(result)
    assert [bool(outcome.files) for outcome in result.variants] == [True, False]


def test_a_failure_in_a_later_round_keeps_the_earlier_outcomes(simulation, session):
    earlier = session.run([simulation.variant("first", exclusive=True)])
    simulation.boot_failure = MachineError("the disk is full")
    run = session.run([simulation.variant("second", exclusive=True)], earlier=earlier)
    assert [outcome.verdict for outcome in run.outcomes] == ["healthy", "error"]
    assert len(run.incomplete_reasons) == 1


@pytest.mark.parametrize(("is_last", "outcome_count"), [(False, 3), (True, 1)])
def test_no_variant_starts_after_the_last_outcome(simulation, is_last, outcome_count):
    variants = [simulation.variant(name, exclusive=True) for name in ("one", "two", "three")]
    with Session(ClusterSettings(), jobs=1) as session:
        run = session.run(variants, is_last=lambda outcome: is_last)
    assert (len(run.outcomes), run.incomplete_reasons) == (outcome_count, [])


def test_a_signal_raises_at_once_only_while_there_is_no_cluster_to_clean_up(simulation):
    stop.has_clusters_to_clean_up.clear()
    with stopped_by_signals() as received:
        with pytest.raises(Interrupted):
            signal.raise_signal(signal.SIGTERM)
        stop.has_clusters_to_clean_up.set()
        signal.raise_signal(signal.SIGINT)
    assert (received, stop.requested.is_set()) == ([signal.SIGTERM, signal.SIGINT], True)
