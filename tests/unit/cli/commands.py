"""Runs the `hookrace` command in this process."""

from typer.testing import CliRunner

from hookrace.cli.main import app


def invoke(*arguments):
    """Return the result, with `output` and `exit_code`. An InputError is raised, as `main` would catch it."""
    return CliRunner().invoke(app, [str(argument) for argument in arguments], catch_exceptions=False)
