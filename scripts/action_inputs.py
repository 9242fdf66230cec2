"""Rewrites the `inputs:` of action.yml from `Config`. Run it after adding or rewording an option."""

import re
from pathlib import Path

import yaml

from hookrace.cli.action import action_inputs

ACTION_FILE = Path(__file__).parents[1] / "action.yml"

_HEADER = "# Generated from Config by scripts/action_inputs.py.\n"
_INPUTS_BLOCK = re.compile(rf"^({re.escape(_HEADER)})?inputs:\n(  .*\n)+", re.MULTILINE)


def with_current_inputs(action_text: str) -> str:
    """Return the text of action.yml with its inputs brought up to date."""
    inputs = {name: {"description": action_input.description} for name, action_input in action_inputs().items()}
    # The steps that upload the report need these two, so they have defaults. All others default in hookrace itself.
    inputs["out"]["default"] = action_inputs()["out"].field.default
    inputs["artifact-name"] = {
        "description": "The name of the uploaded report, unique within the workflow run. Empty to upload nothing.",
        "default": "hookrace-report",
    }
    block = _HEADER + yaml.safe_dump({"inputs": inputs}, sort_keys=False, width=1000)
    return _INPUTS_BLOCK.sub(lambda _: block, action_text)


if __name__ == "__main__":
    ACTION_FILE.write_text(with_current_inputs(ACTION_FILE.read_text()))
