"""Things that happen to a running install: an outage, a hang, a drain, a restart, a lost node, drift, a renewal."""
