"""The install under test: read, adapted to a sealed cluster, and probed. Nothing here needs a cluster."""
