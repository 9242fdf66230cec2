"""The situation `drain`, and the rules that read it."""
