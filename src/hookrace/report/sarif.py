"""Renders findings.sarif, in SARIF 2.1.0."""

import hashlib
import json
import os
from collections import Counter
from pathlib import Path
from urllib.parse import quote

from hookrace.checks.explanation import explanation_sections
from hookrace.checks.registry import RULES
from hookrace.core.kube import Object
from hookrace.core.result import Finding, Result, by_severity
from hookrace.installers.render_commands import RENDERED_SUFFIX
from hookrace.report.annotated_file import AnnotatedFile, annotated_file
from hookrace.report.check_report.summary import summarize_check

_SARIF_LEVELS = {"info": "note", "warning": "warning", "error": "error"}


def render(result: Result) -> str:
    """Return the SARIF document."""
    # Accepted findings are left out: GitHub ignores SARIF's suppressions, and would show them as open alerts.
    findings = by_severity(finding for finding in result.findings if finding.accepted is None)
    rule_ids = list(dict.fromkeys(finding.id for finding in findings))
    findings_by_line = Counter(map(_line_of, findings))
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
        "results": [
            _sarif_result(finding, rule_ids.index(finding.id), shares_its_line=findings_by_line[_line_of(finding)] > 1)
            for finding in findings
        ],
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
        "help": {"text": "\n\n".join(f"{section.title}: {section.text}" for section in explanation_sections(rule))},
    }


def _line_of(finding: Finding) -> tuple[str, str, int]:
    """Return the rule, the file and the line, from which the upload-sarif action would derive an alert's identity."""
    file = annotated_file(finding)
    return finding.id, file.path, file.line or 1


def _sarif_result(finding: Finding, rule_index: int, *, shares_its_line: bool) -> Object:
    message = f"{finding.about}: {finding.summary} Fix: {finding.fix}"
    if finding.basis:
        message += f" Basis: {finding.basis}."
    file = annotated_file(finding)
    if file.hidden_location:
        message += f" In: {file.hidden_location}."
    key = finding.key or f"{finding.id}:{finding.webhook}"
    fingerprints = {"hookrace/v1": key}
    # GitHub tells the alerts of a rule apart by primaryLocationLineHash alone. upload-sarif computes it from the file's
    # line, and warns if it is already set. So it is set only where alerts would otherwise merge, or have none.
    if shares_its_line or not os.access(file.path, os.R_OK):
        fingerprints["primaryLocationLineHash"] = f"{hashlib.sha256(key.encode(errors='replace')).hexdigest()[:16]}:1"
    return {
        "ruleId": finding.id,
        "ruleIndex": rule_index,
        "level": _SARIF_LEVELS[finding.severity],
        "message": {"text": message.replace("[", "\\[").replace("]", "\\]")},  # brackets would make links
        "locations": [{"physicalLocation": _physical_location(finding, file)}],
        "partialFingerprints": fingerprints,
    }


def _physical_location(finding: Finding, file: AnnotatedFile) -> Object:
    # Code scanning requires a path for every alert, so piped input and a remote chart get a path that does not exist.
    name = file.path or finding.file.removesuffix(RENDERED_SUFFIX).rpartition("://")[2].strip("<>") or "stdin"
    path = Path(os.path.relpath(name, os.environ.get("GITHUB_WORKSPACE") or Path.cwd())).as_posix()
    region = {"startLine": max(file.line or 1, 1)}
    return {"artifactLocation": {"uri": quote(path, errors="backslashreplace")}, "region": region}
