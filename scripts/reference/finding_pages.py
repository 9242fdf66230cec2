"""docs/reference/findings: the table of all findings, and a page for each `Rule`."""

from collections.abc import Iterator

from finding_examples.catalog import EXAMPLES
from finding_examples.inputs import command_of, earlier_files_of, files_of

from hookrace.checks.explanation import explanation_sections
from hookrace.checks.framework.rules import Rule
from hookrace.checks.registry import RULES
from hookrace.core.result import SEVERITIES

from .excerpts import excerpt
from .finding_notes import NOTES
from .manifest_objects import as_yaml, parse_objects
from .markdown import bullets, code_block, prose, table

_SEVERITY_MEANINGS = {
    "error": "The install does not work, a routine event breaks it until a person acts, or it could not be tested.",
    "warning": "A routine event makes requests fail or skip the webhook, and you can make a change that prevents this.",
    "info": "The behaviour follows from the webhook's purpose, from a clear choice of its author, or from a stand-in.",
}


def findings_index() -> Iterator[str]:
    yield "# Findings"
    yield (
        "A finding is one problem that `hookrace check` reports. Each page below says what the finding means, how "
        "hookrace detects it and how to fix it, with a bad and a good example. `hookrace explain ID` prints the same "
        "explanation in the terminal."
    )
    rules = sorted(RULES.values(), key=lambda rule: (-SEVERITIES.index(rule.severity), rule.id))
    rows = [(f"[`{rule.id}`]({rule.id}.md)", rule.severity, prose(_first_sentence(rule.description))) for rule in rules]
    yield table(["Finding", "Usual severity", "What it means"], rows)
    yield "## Severities"
    yield (
        "A finding can have another severity than its usual one, depending on what the check observed. By default, "
        "only an error fails a check. [`--fail-on`](../options.md#hookrace-check) changes that threshold."
    )
    yield table(["Severity", "Meaning"], _SEVERITY_MEANINGS.items())
    yield (
        "One cause gives one finding, with the worst severity that was seen, however many webhooks and "
        "[situations](../situations.md) show that cause. A finding that only follows from another finding is left out."
    )


def finding_page(rule: Rule) -> Iterator[str]:
    yield f"# {rule.id}"
    yield f"Usual severity: **{rule.severity}**. See also [all findings](README.md) and [situations](../situations.md)."
    for title, text in explanation_sections(rule):
        yield f"## {title}"
        yield prose(text)
    yield from _example(rule)
    if rule.id in NOTES:
        yield "## Details and limits"
        yield bullets(NOTES[rule.id])


def _example(rule: Rule) -> Iterator[str]:
    example = EXAMPLES[rule.id]
    earlier = parse_objects(earlier_files_of(example.bad))
    bad, good = parse_objects(files_of(example.bad)), parse_objects(files_of(example.good))
    yield "## Example"
    yield "The YAML is an excerpt from installs that hookrace's tests check. It shows only the fields that matter here."
    if earlier:
        yield "### Earlier version"
        yield "Both examples upgrade from this version."
        yield code_block("yaml", as_yaml(excerpt(earlier, [bad, good], example.context)))

    severity = example.bad_severity or rule.severity
    # An info finding does not mean that the install is bad.
    bad_title, good_title = ("With the finding", "Without the finding") if severity == "info" else ("Bad", "Good")
    good_result = f"reports `{rule.id}` only as info" if example.good_keeps_info else f"does not report `{rule.id}`"
    for title, caption, run, version, other, result in (
        (bad_title, example.bad_caption, example.bad, bad, good, f"reports `{rule.id}` with the severity {severity}"),
        (good_title, example.good_caption, example.good, good, bad, good_result),
    ):
        yield f"### {title}"
        yield caption
        yield code_block("yaml", as_yaml(excerpt(version, [other, earlier] if earlier else [other], example.context)))
        yield f"This command {result}:"
        yield code_block("shell", command_of(run))


def _first_sentence(text: str) -> str:
    return text.partition(". ")[0].removesuffix(".") + "."
