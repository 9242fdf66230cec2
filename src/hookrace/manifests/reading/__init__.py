"""Read manifests as people have them."""
