"""The `hookrace` command.

Each subcommand builds a `Config` from its flags, calls one function and prints the result.
"""
