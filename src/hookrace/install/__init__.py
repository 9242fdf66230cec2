"""The install under test: read, given a plan of stand-ins, and probed. Nothing here needs a cluster."""
