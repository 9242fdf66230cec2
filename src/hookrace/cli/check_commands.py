"""The commands `init`, `check`, `accept` and `explain`."""

import difflib
import textwrap
from collections.abc import Sequence
from contextlib import nullcontext
from pathlib import Path
from typing import Annotated, Any

import typer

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
    """Find this folder's charts and kustomizations, and write hookrace.toml and a workflow. Nothing is overwritten."""
    for message in scaffold_project():
        print(printable(message))


@with_config_flags(Command.CHECK)
def check(**flags: Any) -> None:
    """Put your own install manifests through the races."""
    configs = load_check_configs(**flags)
    out, verbose = Path(configs[0].out), any(config.verbose for config in configs)
    store.ensure_writable(out)
    with nullcontext() if verbose else progress.saying_little(), progress_board.showing_progress():
        result = run_check(configs)
    report_and_exit(result, out, verbose=verbose)


def accept(
    folder: Annotated[Path, typer.Argument(metavar="RESULT_DIR", help="The output folder of a check.")],
    reason: Annotated[str, typer.Option(metavar="TEXT", help="Why they are acceptable, for whoever reads the file.")],
    keys_or_ids: Annotated[
        list[str] | None, typer.Option("--key", "--finding", metavar="KEY|ID", help="Only this finding. Repeatable.")
    ] = None,
    config: Annotated[
        str | None, typer.Option(metavar="FILE", help="Default: hookrace.toml, or else pyproject.toml.")
    ] = None,
) -> None:
    """Record a result's warnings and errors as accepted, so that they fail no later check."""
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
        with locks.on_folder(file.path.resolve().parent):  # or two commands at once would overwrite each other
            newly_accepted = accept_findings(file, findings, reason.strip())
    except OSError as error:
        raise InputError(f"cannot write {file.path}: {error.strerror}. It is unchanged.") from None
    for finding in newly_accepted:
        profiles = "".join(f", for {name}" for name in finding.profiles)
        print(printable(f"Accepted in {file.path}: {finding.key}{profiles}"))
    if not newly_accepted:
        print("There is nothing new to accept.")


def _findings_named(
    keys_or_ids: Sequence[str], findings: Sequence[Finding], folder: Path, file: SettingsFile
) -> list[Finding]:
    known_names = [name for finding in findings for name in (finding.key, finding.id)]
    for name in keys_or_ids:
        if name not in known_names:
            hint = "`check` prints each finding's key, and the report has them."
            if matches := difflib.get_close_matches(name, known_names, 1):
                hint = f"Did you mean {matches[0]}?"
            raise InputError(f"--key {name} is no finding of {folder}, so {file.path} is unchanged. {hint}")
    return [finding for finding in findings if finding.key in keys_or_ids or finding.id in keys_or_ids]


def explain(
    key_or_id: Annotated[str | None, typer.Argument(metavar="ID", help="A finding's id or key.")] = None,
) -> None:
    """Say what a finding means, how it is shown and how to fix it. With no ID, list them."""
    if key_or_id is None:
        for rule_id, rule in RULES.items():
            print(f"{rule_id}: {rule.description}")
        return
    rule_id = one_of("ID", key_or_id.partition(":")[0], list(RULES))
    rule = RULES[rule_id]
    where = f"In the situation {' or '.join(rule.situations)}." if rule.situations else "In any situation."
    sections = {
        "What it means": rule.description,
        "How it is shown": f"{where} {rule.how_detected}",
        "How to fix it": rule.how_to_fix,
    }
    print(rule_id)
    for heading, text in sections.items():
        print(f"\n{heading}\n{textwrap.fill(text, 100, initial_indent='  ', subsequent_indent='  ')}")
