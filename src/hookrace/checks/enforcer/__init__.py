"""The situation `enforcer`, and the rules that read it."""
