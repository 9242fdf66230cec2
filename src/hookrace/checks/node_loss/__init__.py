"""The situation `node-loss`, and the rules that read it."""
