"""The commands `init`, `check`, `accept` and `explain`."""

import difflib
import textwrap
from collections.abc import Sequence
from contextlib import nullcontext
from pathlib import Path
from typing import Annotated, Any

import typer

from hookrace.checks.explanation import explanation_sections
from hookrace.checks.pipeline import run_check
from hookrace.checks.registry import RULES
from hookrace.cli import progress_board
from hookrace.cli.flags import with_config_flags
from hookrace.cli.output import report_and_exit
from hookrace.core import progress
from hookrace.core.config import Command, SettingsFile, accept_findings, load_check_configs, one_of
from hookrace.core.errors import InputError
from hookrace.core.result import Finding
from hookrace.init import scaffold_project
from hookrace.machine import locks
from hookrace.report import store
from hookrace.report.text import printable


def init() -> None:
    """Create hookrace.toml and a GitHub Actions workflow.

    The settings list the Helm charts and kustomizations found in the current folder. The workflow builds the webhook
    server's image, and pulls the other images. Existing files are never overwritten.
    """
    for message in scaffold_project():
        print(printable(message))


@with_config_flags(Command.CHECK)
def check(**flags: Any) -> None:
    """Test how your webhooks cope with routine cluster events.

    Installs your manifests or chart on a temporary kind cluster, runs situations such as a rollout, a node drain or an
    outage of the webhook server, and reports what failed.

    By default your container images do not run: each container is replaced by a stand-in, a small program that imitates
    a webhook server. Use --pull or --image to run the real images.
    """
    configs = load_check_configs(**flags)
    out, verbose = Path(configs[0].out), any(config.verbose for config in configs)
    store.ensure_writable(out)
    with nullcontext() if verbose else progress.quiet_mode(), progress_board.showing_progress():
        result = run_check(configs)
    report_and_exit(result, out, verbose=verbose)


def accept(
    folder: Annotated[
        Path,
        typer.Argument(metavar="RESULT_DIR", help="The output folder of `hookrace check`, which contains result.json."),
    ],
    reason: Annotated[
        str,
        typer.Option(
            metavar="TEXT", help="Why the findings are acceptable. Saved with each entry in the settings file."
        ),
    ],
    keys_or_ids: Annotated[
        list[str] | None,
        typer.Option(
            "--key",
            "--finding",
            metavar="KEY|ID",
            help="Accept only the finding with this key, or all findings with this id. `hookrace check` "
            "prints both. Default: every warning and error. Repeatable.",
        ),
    ] = None,
    config: Annotated[
        str | None,
        typer.Option(
            metavar="FILE",
            help="The settings file to write to. Default: pyproject.toml if it has a [tool.hookrace] table, "
            "otherwise hookrace.toml.",
        ),
    ] = None,
) -> None:
    """Accept known findings, so that they no longer fail a check.

    Adds an [[accepted]] entry to the settings file for each warning and error in the result.
    """
    if not reason.strip():
        raise InputError("--reason is empty. Say why these findings are acceptable.")
    result, file = store.load(folder), SettingsFile.find(config, must_exist=False)
    if not result.check or not all(finding.key for finding in result.findings):
        raise InputError(f"{folder} has no findings with keys. Run `hookrace check` again, and accept its result.")
    if keys_or_ids:
        findings = _findings_named(keys_or_ids, result.findings, folder, file)
    else:
        findings = [finding for finding in result.findings if finding.severity != "info"]
    try:
        with locks.on_folder(file.path.resolve().parent):  # prevents two concurrent commands from losing entries
            newly_accepted = accept_findings(file, findings, reason.strip())
    except OSError as error:
        raise InputError(f"cannot write {file.path}: {error.strerror}. The file is unchanged.") from None
    for finding in newly_accepted:
        profiles = "".join(f", for {name}" for name in finding.profiles)
        print(printable(f"Accepted in {file.path}: {finding.key}{profiles}"))
    if newly_accepted:
        print("This applies from the next check on. The saved report is unchanged.")
    else:
        print("There is nothing new to accept.")


def _findings_named(
    keys_or_ids: Sequence[str], findings: Sequence[Finding], folder: Path, file: SettingsFile
) -> list[Finding]:
    known_names = [name for finding in findings for name in (finding.key, finding.id)]
    for name in keys_or_ids:
        if name not in known_names:
            hint = "`hookrace check` prints the key of each finding, and the reports list the keys too."
            if matches := difflib.get_close_matches(name, known_names, 1):
                hint = f"Did you mean {matches[0]}?"
            raise InputError(f"--key {name} matches no finding in {folder}, so {file.path} is unchanged. {hint}")
    return [finding for finding in findings if finding.key in keys_or_ids or finding.id in keys_or_ids]


def explain(
    key_or_id: Annotated[
        str | None,
        typer.Argument(
            metavar="ID", help="The id or key of a finding, as `hookrace check` prints it. Default: list all ids."
        ),
    ] = None,
) -> None:
    """Explain what a finding means and how to fix it."""
    if key_or_id is None:
        for rule_id, rule in RULES.items():
            print(f"{rule_id}: {rule.description}")
        return
    rule = RULES[one_of("ID", key_or_id.partition(":")[0], list(RULES))]
    print(f"{rule.id} (usual severity: {rule.severity})")
    for title, text in explanation_sections(rule):
        # Flags and ids contain hyphens, and must stay on one line so that they can be copied.
        paragraph = textwrap.fill(text, 100, initial_indent="  ", subsequent_indent="  ", break_on_hyphens=False)
        print(f"\n{title}\n{paragraph}")
