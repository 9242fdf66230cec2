"""Plans the stand-in for each container whose real image does not run."""
