"""The situation `hang`, and the rules that read it."""
