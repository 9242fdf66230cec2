"""A sealed kind cluster and the way to its API server."""
