"""Sends dry-run test requests, called probes, through the webhooks. These are unrelated to the kubelet's probes."""
