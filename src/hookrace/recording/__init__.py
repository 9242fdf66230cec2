"""Turns what happens on a cluster into events.

An Observer follows one cluster: its watches, its audit log, its container logs and its health. It feeds a Recorder for
each variant, which the lab reads while it waits, and which yields the variant's Timeline at the end.
"""
