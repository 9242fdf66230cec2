"""The sentences that say whether a check passed, and how much of it was real."""

from collections import Counter
from collections.abc import Sequence

from hookrace.core.plural import count
from hookrace.core.result import DRY_RUN_SKIP_REASON, Check, Result
from hookrace.report.check_report.situation_lines import SituationLine


def headline(result: Result) -> str:
    """Return a few words, such as "Passed with 1 warning"."""
    severities = Counter(finding.severity for finding in result.findings if finding.accepted is None)
    counts = [count(severities[severity], severity) for severity in ("error", "warning") if severities[severity]]
    if result.status == "not-run":
        return f"Not run, but the manifests show {' and '.join(counts)}" if counts else "Not run"
    if result.status == "failed" and not counts and not result.is_incomplete:
        counts = [count(severities["info"], "info finding")] if severities["info"] else []
    text = result.status.capitalize() + (f" with {' and '.join(counts)}" if counts else "")
    return f"{text}: the check could not finish" if result.is_incomplete else text


def extent(result: Result, check: Check, situations: Sequence[SituationLine]) -> str:
    """Return the sentences that follow the headline, so that a pass is never taken for more than it is."""
    if check.dry_run and all(outcome.skipped != DRY_RUN_SKIP_REASON for outcome in result.variants):
        return "Without --dry-run, a check of these manifests would find no webhook to test."
    if check.dry_run:
        return (
            "A dry run starts no cluster, so it finds only what can be read. Leave out --dry-run to test the install."
        )
    if result.status == "not-run":
        part = f"Shard {result.shard.index}/{result.shard.count}" if result.shard else "This check"
        return f"{part} ran no situation."
    accepted = sum(finding.accepted is not None for finding in result.findings)
    sentences = [
        f"{count(accepted, 'finding')} accepted." if accepted else "",
        _webhooks_that_answered(check, sum(line.has_run for line in situations)),
        _servers_that_were_real(check),
        f"{count(len(check.left_out), 'release')} left out." if check.left_out else "",
        "Findings do not decide this run's exit status."
        if result.status == "failed" and not result.exit_status
        else "",
    ]
    return " ".join(filter(None, sentences))


def _webhooks_that_answered(check: Check, situations_run: int) -> str:
    if not check.webhooks:
        return "No webhook was tested."
    answered = sum(webhook.exercised for webhook in check.webhooks)
    profiles = {webhook.profile for webhook in check.webhooks}
    of_profiles = f" of {len(profiles)} profiles" if len(profiles) > 1 else ""
    webhooks = count(len(check.webhooks), "webhook")
    return f"{answered} of {webhooks}{of_profiles} answered, in {count(situations_run, 'situation')}."


def _servers_that_were_real(check: Check) -> str:
    stand_ins, real = len(check.stand_ins), len(check.real_servers)
    if stand_ins == 1:
        return "1 webhook server was a stand-in: add --pull or --image to run the real one."
    if stand_ins:
        return f"{stand_ins} webhook servers were stand-ins: add --pull or --image to run the real ones."
    if real:
        return f"{count(real, 'webhook server')} ran {'its real image' if real == 1 else 'their real images'}."
    return ""
