"""Prints the machine's processor time for one boot. The last release can run it too."""

from measuring import processor_seconds

from hookrace.cluster import create
from hookrace.cluster.settings import ClusterSettings

if __name__ == "__main__":
    began = processor_seconds()
    cluster = create.create(ClusterSettings())
    print(processor_seconds() - began)
    cluster.remove()
