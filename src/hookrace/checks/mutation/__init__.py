"""The situation `mutation`, and the rules that read it."""
