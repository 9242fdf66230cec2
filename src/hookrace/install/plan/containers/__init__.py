"""Plans a stand-in (a substitute program) for each container whose real image does not run."""
