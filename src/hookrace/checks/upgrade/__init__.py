"""The situation `upgrade`, and the rules that read it."""
