"""Renders findings.sarif, in SARIF 2.1.0."""

import hashlib
import json
import os
from pathlib import Path
from urllib.parse import quote

from hookrace.checks.registry import RULES
from hookrace.core.kube import Object
from hookrace.core.result import Finding, Result, by_severity
from hookrace.installers.render_commands import RENDERED_SUFFIX, defining_file
from hookrace.report.check_report.summary import summarize_check

_SARIF_LEVELS = {"info": "note", "warning": "warning", "error": "error"}


def render(result: Result) -> str:
    """Return the SARIF document."""
    # Accepted findings are left out: GitHub ignores SARIF's suppressions, and would show them as open alerts.
    findings = by_severity(finding for finding in result.findings if finding.accepted is None)
    rule_ids = list(dict.fromkeys(finding.id for finding in findings))
    driver = {
        "name": "hookrace",
        "version": result.environment.hookrace or "unknown",
        "rules": [_sarif_rule(rule_id) for rule_id in rule_ids],
    }
    invocation: Object = {"executionSuccessful": not result.is_incomplete}
    if summary := summarize_check(result):
        invocation["exitCodeDescription"] = summary.verdict
    run = {
        "tool": {"driver": driver},
        "invocations": [invocation],
        "properties": {"status": result.status},
        "results": [_sarif_result(finding, rule_ids.index(finding.id)) for finding in findings],
    }
    document = {"$schema": "https://json.schemastore.org/sarif-2.1.0.json", "version": "2.1.0", "runs": [run]}
    return json.dumps(document, indent=1)


def _sarif_rule(rule_id: str) -> Object:
    rule = RULES.get(rule_id)
    if rule is None:  # the result was stored by another version of hookrace
        return {"id": rule_id}
    return {
        "id": rule_id,
        "shortDescription": {"text": rule.description},
        "fullDescription": {"text": f"{rule.description} {rule.how_detected}"},
        "help": {"text": rule.how_to_fix},
    }


def _sarif_result(finding: Finding, rule_index: int) -> Object:
    message = f"{finding.about}: {finding.summary} Fix: {finding.fix}"
    if finding.basis:
        message += f" Basis: {finding.basis}."
    key = finding.key or f"{finding.id}:{finding.webhook}"
    # GitHub tells alerts apart by this fingerprint alone. Without it, findings on the same line would merge.
    line_hash = f"{hashlib.sha256(key.encode(errors='replace')).hexdigest()[:16]}:1"
    return {
        "ruleId": finding.id,
        "ruleIndex": rule_index,
        "level": _SARIF_LEVELS[finding.severity],
        "message": {"text": message.replace("[", "\\[").replace("]", "\\]")},  # brackets would make links
        "locations": [{"physicalLocation": _physical_location(finding)}],
        "partialFingerprints": {"hookrace/v1": key, "primaryLocationLineHash": line_hash},
    }


def _physical_location(finding: Finding) -> Object:
    file, line = finding.file.strip("<>") or "stdin", finding.line or 1
    if file.endswith(RENDERED_SUFFIX):  # the line counts in the output of Helm or kustomize, so point at their input
        source = file.removesuffix(RENDERED_SUFFIX)
        file, line = str(defining_file(Path(source)) or source), 1
    if "://" in file:  # code scanning takes only paths
        file = file.partition("://")[2]
    path = Path(os.path.relpath(file, os.environ.get("GITHUB_WORKSPACE") or Path.cwd())).as_posix()
    return {"artifactLocation": {"uri": quote(path, errors="backslashreplace")}, "region": {"startLine": max(line, 1)}}
