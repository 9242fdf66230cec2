"""What a lab passes on to the next lab on the same cluster."""

from hookrace.lab.reused_cluster import Site as Handover

__all__ = ["Handover"]
