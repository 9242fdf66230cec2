"""The command-line arguments that name an install again."""

from hookrace.install.model import Install


def replay_arguments(install: Install) -> tuple[list[str], list[str]]:
    """Return the install's paths and its flags."""
    return install.inputs.arguments.for_a_replay(install.inputs.stdin)
