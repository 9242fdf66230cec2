"""Creates, seals and removes kind clusters, and talks to their API servers."""
