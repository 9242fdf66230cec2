"""Which clusters and objects outlive a run."""

from contextlib import closing

import pytest
from unit.samples import obj

from hookrace.cluster import kept_clusters, records
from hookrace.cluster.settings import ClusterSettings
from hookrace.core import labels, stop
from hookrace.core.errors import Interrupted, MachineError
from hookrace.runner.pool import ClusterPool, close_rendezvous

KEEP = ClusterSettings(keep_cluster=True)


def of_run(run_id, api_version, kind, name, **fields):
    return obj(api_version, kind, name, **fields) | {"metadata": {"name": name, "labels": {labels.RUN: run_id}}}


def test_every_cluster_is_removed_at_the_end(simulation):
    simulation.run([simulation.variant("shared"), simulation.variant("alone", exclusive=True)])
    assert [cluster.record.removed for cluster in simulation.clusters] == [True, True]


def test_keeping_applies_only_to_the_shared_cluster(simulation):
    simulation.run([simulation.variant("shared"), simulation.variant("alone", exclusive=True)], settings=KEEP)
    assert [simulation.attempt(name).cluster.record.removed for name in ("shared", "alone")] == [False, True]


def test_a_cluster_that_is_kept_for_inspection_is_never_reused(simulation):
    simulation.run([simulation.variant("inspected", fields={"keep_cluster": True})])
    record = simulation.clusters[0].record
    assert (record.kept, record.removed) == (True, False)
    assert record.reuse_key != ClusterSettings().reuse_key


def test_a_closed_pool_boots_no_cluster(simulation):
    pool = ClusterPool(ClusterSettings())
    pool.close()
    with pytest.raises(Interrupted), pool.exclusive_cluster(ClusterSettings(), 0, keep=False, with_stand_ins=False):
        pass
    assert simulation.clusters == []


def test_a_kept_cluster_loses_the_objects_of_ended_runs_and_no_others(simulation, monkeypatch):
    kept = simulation.create_cluster(KEEP)
    monkeypatch.setattr(kept_clusters, "find", lambda settings: kept)
    with closing(ClusterPool(KEEP)) as other_run:
        kept.server.add(
            obj("v1", "Namespace", "users"),
            of_run(other_run.run_id, "v1", "Namespace", "alive"),
            of_run("dead", "v1", "Namespace", "killed"),
            of_run("dead", "admissionregistration.k8s.io/v1", "ValidatingWebhookConfiguration", "blocker"),
        )
        with closing(ClusterPool(KEEP)) as this_run:
            this_run.shared_cluster(KEEP)
            assert [request.name for request in kept.server.requests_for("delete")] == ["blocker", "killed"]
            kept.server.add(of_run(this_run.run_id, "v1", "Namespace", "own"))
        assert kept.server.names("Namespace") == ["alive", "users"]


def test_an_interrupted_run_empties_and_finalizes_its_namespaces(simulation):
    with closing(ClusterPool(KEEP)) as pool:
        server = pool.shared_cluster(KEEP).cluster.server
        held_pod = obj("v1", "Pod", "held", "own")
        held_pod["metadata"]["finalizers"] = ["acme.io/hold"]
        namespace = of_run(pool.run_id, "v1", "Namespace", "own", spec={"finalizers": ["kubernetes"]})
        server.add(namespace, held_pod, obj("v1", "Pod", "bystander", "users"))
        stop.requested.set()
    assert (server.names("Namespace"), server.names("Pod")) == ([], ["bystander"])


def test_the_processes_of_a_rendezvous_share_one_cluster_until_it_is_closed(simulation, monkeypatch, tmp_path):
    monkeypatch.setattr(records, "all_records", lambda: [cluster.record for cluster in simulation.clusters])
    monkeypatch.setattr(kept_clusters, "attach", lambda record: simulation.clusters[0])
    rendezvous = tmp_path / "rendezvous"
    for name in ("first", "second"):
        simulation.run([simulation.variant(name)], rendezvous=rendezvous)
    assert simulation.chains() == [["first", "second"]]
    monkeypatch.setattr(kept_clusters, "attach", lambda record: None)
    with pytest.raises(MachineError):
        simulation.run([simulation.variant("third")], rendezvous=rendezvous)
    assert not simulation.clusters[0].record.removed
    close_rendezvous(rendezvous)
    assert simulation.clusters[0].record.removed
