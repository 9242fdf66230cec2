"""The workloads that serve webhooks: finding their pods, waiting for them, and stopping and starting them."""
