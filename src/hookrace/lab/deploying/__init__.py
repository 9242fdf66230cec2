"""Deploys the user's manifests, and waits until their webhooks answer."""
