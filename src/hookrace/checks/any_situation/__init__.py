"""Rules that hold in any situation, or that read the input alone."""
