"""The situation `cold-start`, and the rules that read it."""
