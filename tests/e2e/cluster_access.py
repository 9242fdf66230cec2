"""Finds the record of a running cluster, which has its kubeconfig and its container engine."""

from hookrace.cluster import records
from hookrace.machine import engine


def record_named(cluster_name):
    (record,) = [record for record in records.all_records() if record.name == cluster_name]
    return record


def record_with_node(node_name):
    (record,) = [record for record in records.all_records() if node_name in record.nodes]
    return record


def run_on_control_plane(record, script):
    """Run a shell script as root on the cluster's control plane node, and return its output."""
    return engine.named(record.engine).execute(record.nodes[0], script)
