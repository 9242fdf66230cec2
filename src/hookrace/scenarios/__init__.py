"""The built-in scenarios. Each is written with the public API alone, so a user could have written it."""
