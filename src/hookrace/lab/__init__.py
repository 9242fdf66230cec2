"""The object that a scenario drives, and the stand-ins behind it."""
