"""docs/reference/situations.md, from the registry of situations."""

from collections.abc import Iterable, Iterator

from hookrace.checks.framework.situations import Situation
from hookrace.checks.registry import RULES, SITUATIONS
from hookrace.core.scenario_spec.parameters import Need

from .markdown import bullets, docstring_blocks, prose, table

# Each text completes the sentence "Skipped if ...".
_UNMET_NEEDS: dict[Need, str] = {
    "admission-webhook": "the install has no validating or mutating webhook",
    "evictable-server": "the install has no webhook server that a drain would evict (a drain skips DaemonSet pods)",
    "installer": "the input comes from `hookrace snapshot`, and so does not say how it was installed",
    "nodes": "`--nodes` is not 2 or more",
    "renewal": "no cert-manager Certificate renews the server's certificate, or the install runs its own cert-manager",
}


def situations_page() -> Iterator[str]:
    yield "# Situations"
    yield (
        "A situation is one routine cluster event that `hookrace check` puts your install through. A check runs every "
        "situation that applies to the install, and reports why it skipped the others. To run only some situations, "
        "name them with [`--only`](options.md#hookrace-check):"
    )
    yield "```shell\nhookrace check ./chart --only rollout,drain\n```"
    rows = [(f"[`{name}`](#{name})", prose(situation.summary)) for name, situation in SITUATIONS.items()]
    yield table(["Situation", "What hookrace does"], rows)
    general_findings = _finding_links(rule.id for rule in RULES.values() if not rule.situations)
    yield f"Any situation can report these findings: {general_findings}."
    for situation in SITUATIONS.values():
        yield f"## {situation.name}"
        yield from docstring_blocks(situation.steps.__doc__)
        yield bullets(_facts(situation))


def _facts(situation: Situation) -> Iterator[str]:
    yield f"If there is no finding, the report says: {prose(situation.pass_message)}."
    if links := _finding_links(rule.id for rule in RULES.values() if situation.name in rule.situations):
        yield f"Findings: {links}."
    else:
        yield "Findings: only those that any situation can report."
    for need in situation.needs:
        yield f"Skipped if {_UNMET_NEEDS[need]}."
    if situation.once_per_release:
        yield "If the install has several releases, the situation runs for each release while the others keep running."
    if situation.implied_platform:
        yield f"`--only {situation.name}` implies `--platform {situation.implied_platform}`."


def _finding_links(rule_ids: Iterable[str]) -> str:
    return ", ".join(f"[`{rule_id}`](findings/{rule_id}.md)" for rule_id in sorted(rule_ids))
