"""Follows each webhook through its Service to the workload, the container and the port that answer it."""
