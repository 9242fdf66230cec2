"""The situation `rollout`, and the rules that read it."""
