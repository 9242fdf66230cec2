"""Disruptions of a running install, such as an outage, a node drain, a cluster restart or a certificate renewal."""
