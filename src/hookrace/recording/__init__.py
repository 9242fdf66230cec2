"""Turns what happens on a cluster into events.

An Observer monitors one cluster: its watches, audit log, container logs and health. The Observer passes what it sees to
one Recorder per variant. The variant's Lab reads the Recorder while it waits for conditions, and the Recorder produces
the variant's Timeline at the end.
"""
