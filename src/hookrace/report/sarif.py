"""findings.sarif, in SARIF 2.1.0."""

import hashlib
import json
import os
from pathlib import Path
from urllib.parse import quote

from hookrace.checks.findings import MEANINGS
from hookrace.core.kube import Object
from hookrace.core.result import Finding, Result, by_severity
from hookrace.installers.render_commands import RENDERED, defining_file

_LEVELS = {"info": "note", "warning": "warning", "error": "error"}


def render(result: Result) -> str:
    # GitHub ignores SARIF's suppressions, and would show an accepted finding as an open alert.
    findings = by_severity(each for each in result.findings if each.accepted is None)
    names = list(dict.fromkeys(each.id for each in findings))
    driver = {"name": "hookrace", "version": result.environment.hookrace or "unknown", "rules": list(map(_rule, names))}
    is_whole = not result.incomplete and all(each.verdict != "error" for each in result.variants)
    run = {
        "tool": {"driver": driver},
        "invocations": [{"executionSuccessful": is_whole}],
        "results": [_result(each, names.index(each.id)) for each in findings],
    }
    return json.dumps(
        {"$schema": "https://json.schemastore.org/sarif-2.1.0.json", "version": "2.1.0", "runs": [run]}, indent=1
    )


def _rule(name: str) -> Object:
    if not (meaning := MEANINGS.get(name)):
        return {"id": name}
    texts = {
        "shortDescription": meaning.means,
        "fullDescription": f"{meaning.means} {meaning.shown}",
        "help": meaning.fix,
    }
    return {"id": name} | {field: {"text": text} for field, text in texts.items()}


def _result(finding: Finding, rule: int) -> Object:
    text = f"{finding.about}: {finding.summary} Fix: {finding.fix}"
    text += f" Basis: {finding.basis}." if finding.basis else ""
    key = finding.key or f"{finding.id}:{finding.webhook}"
    # GitHub tells alerts apart by this one fingerprint. Without it, findings on the same line would merge.
    for_github = f"{hashlib.sha256(key.encode(errors='replace')).hexdigest()[:16]}:1"
    return {
        "ruleId": finding.id,
        "ruleIndex": rule,
        "level": _LEVELS[finding.severity],
        "message": {"text": text.replace("[", "\\[").replace("]", "\\]")},  # brackets would make links
        "locations": [{"physicalLocation": _location(finding)}],
        "partialFingerprints": {"hookrace/v1": key, "primaryLocationLineHash": for_github},
    }


def _location(finding: Finding) -> Object:
    file, line = finding.file.strip("<>") or "stdin", finding.line or 1
    if file.endswith(RENDERED):  # its line counts in a tool's output
        file, line = str(defining_file(Path(file.removesuffix(RENDERED))) or file.removesuffix(RENDERED)), 1
    if "://" in file:  # code scanning takes only paths
        file = file.partition("://")[2]
    path = Path(os.path.relpath(file, os.environ.get("GITHUB_WORKSPACE") or Path.cwd())).as_posix()
    return {"artifactLocation": {"uri": quote(path, errors="backslashreplace")}, "region": {"startLine": max(line, 1)}}
