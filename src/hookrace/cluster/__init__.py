"""Creates and removes kind clusters, isolates ("seals") them from the network, and talks to their API servers."""
