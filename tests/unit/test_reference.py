"""docs/reference agrees with the code, and each finding's examples behave as its page says."""

import re

import pytest
import typer
from finding_examples.catalog import EXAMPLES
from finding_examples.inputs import command_of, earlier_files_of, files_of
from installs.inputs import CheckResult
from unit.checks.replay import outcome_of, subject_of, timeline_of
from unit.cli.commands import invoke
from unit.recordings import RECORDINGS

from hookrace.checks.explanation import explanation_sections
from hookrace.checks.findings import findings
from hookrace.checks.registry import RULES
from hookrace.cli.main import app
from scripts.reference.excerpts import excerpt
from scripts.reference.finding_notes import NOTES
from scripts.reference.manifest_objects import as_yaml, parse_objects
from scripts.reference.markdown import prose, table
from scripts.reference.pages import generated_pages, pages_on_disk

COMMANDS = typer.main.get_command(app).commands


@pytest.fixture(scope="module")
def pages():
    return generated_pages()


def test_no_generated_page_is_stale_missing_or_left_over(pages):
    on_disk = pages_on_disk()
    assert [name for name in sorted(pages | on_disk) if pages.get(name) != on_disk.get(name)] == [], "run: make docs"


def test_every_rule_has_an_example_and_every_example_and_note_has_a_rule():
    assert set(EXAMPLES) == set(RULES)
    assert set(NOTES) <= set(RULES)


@pytest.mark.parametrize("rule_id", [rule_id for rule_id, example in EXAMPLES.items() if example.recordings])
def test_the_bad_example_gets_the_finding_and_the_good_example_does_not(rule_id):
    def replayed(recording):
        outcomes = [outcome_of(timeline_of(recording), RECORDINGS[recording].only)]
        return CheckResult(findings(outcomes, subject_of(recording)), outcomes, webhooks=[])

    example = EXAMPLES[rule_id]
    example.assert_shown_by(RULES[rule_id], *map(replayed, example.recordings))


@pytest.mark.parametrize("rule_id", EXAMPLES)
def test_the_page_shows_yaml_for_both_examples_and_all_of_the_context(rule_id):
    example = EXAMPLES[rule_id]
    assert earlier_files_of(example.bad) == earlier_files_of(example.good)
    bad, good = parse_objects(files_of(example.bad)), parse_objects(files_of(example.good))
    shown = excerpt(bad, [good], example.context)
    assert shown
    assert excerpt(good, [bad], example.context)
    for entry in example.context:
        kind, field = entry.split(".")
        assert f"{field}:" in as_yaml(obj for obj in shown if obj.content["kind"] == kind), entry


@pytest.mark.parametrize("rule_id", EXAMPLES)
def test_the_commands_of_an_example_parse(rule_id):
    for run in (EXAMPLES[rule_id].bad, EXAMPLES[rule_id].good):
        context = COMMANDS["check"].make_context("check", command_of(run).split()[2:])
        assert list(context.params["only"]) == [run.only]


@pytest.mark.parametrize("rule", RULES.values(), ids=list(RULES))
def test_explain_and_the_page_have_the_same_sections(pages, rule):
    printed = " ".join(invoke("explain", rule.id).output.split())
    for title, text in explanation_sections(rule):
        assert f"{title} {text}" in printed
        assert f"## {title}\n\n{prose(text)}\n" in pages[f"findings/{rule.id}.md"]


@pytest.mark.parametrize("command", COMMANDS)
def test_every_flag_in_the_help_is_in_the_section_of_its_command(pages, command):
    flags = set(re.findall(r"^  (?:-\w, )?(--[\w-]+)", invoke(command, "--help").output, re.MULTILINE))
    section = pages["options.md"].split(f"### hookrace {command}\n")[1].split("\n#")[0]
    assert flags - set(re.findall(r"^\| `(--[\w-]+)", section, re.MULTILINE)) == {"--help"}


def test_an_excerpt_has_the_differing_fields_their_parents_and_the_context():
    template = """
        {{- $unused := 1 }}
        kind: Pod
        metadata: {name: a, labels: {same: x}}
        spec:
          hostname: {{ .Release.Name }}
          containers: [{name: same, image: x}, {name: changed, image: x, %s}]
    """
    bad, good = (parse_objects({"pod.yaml": template % field}) for field in ("args: [a]", "command: [b]"))
    assert as_yaml(excerpt(bad, [good], ["Pod.hostname", "Service.labels"])).splitlines() == [
        "# pod.yaml",
        "kind: Pod",
        "metadata:",
        "  name: a",
        "spec:",
        "  hostname: {{ .Release.Name }}",
        "  containers:",
        "  - name: changed",
        "    args: [a]",
        "    # command is not set",
    ]


def test_plain_text_is_not_read_as_markdown():
    assert prose("Use --from <dir> or `a <b> --c`,\n  and *") == "Use `--from` \\<dir> or `a <b> --c`, and \\*"
    assert table(["Flag", "Empty"], [["A|B", ""]]) == "| Flag |\n| --- |\n| A\\|B |"
