"""The situation `uninstall`, and the rules that read it."""
