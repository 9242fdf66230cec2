"""The situation `rotation`, and the rules that read it."""
