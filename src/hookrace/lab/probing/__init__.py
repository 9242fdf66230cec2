"""Test requests (probes) that go through the webhooks, and what they show."""
