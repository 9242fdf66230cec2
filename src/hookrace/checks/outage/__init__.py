"""The situation `outage`, and the rules that read it."""
