"""What a check did not test, apart from the situations whose own lines say so."""

from collections import defaultdict
from collections.abc import Collection, Sequence

from hookrace.core.result import Check, Finding
from hookrace.core.result.install_summary import describe_left_out_releases

_MAX_NAMES = 4


def not_tested(check: Check, findings: Sequence[Finding], situations_with_a_line: Collection[str]) -> list[str]:
    """Return one line for each reason, and then the details, which a short report cuts first."""
    names_by_reason: dict[str, list[str]] = defaultdict(list)
    for webhook in check.webhooks:
        if not webhook.exercised:
            names_by_reason["no test request got an answer from the webhook"].append(webhook.name)
    for finding in findings:
        if finding.server and finding.untested == finding.server:
            names_by_reason["the webhooks that this workload may register at run time are unknown"].append(
                finding.server
            )
    for kind_or_field, reason in check.not_tried.items():
        names_by_reason[reason].append(kind_or_field)
    lines = [
        *describe_left_out_releases(check.left_out.items()),
        *(f"{_list_some(names)}: {reason}" for reason, names in names_by_reason.items()),
    ]
    if left_out := [name for name in check.situations if name not in situations_with_a_line]:
        lines.append(f"{', '.join(left_out)}: left out of this run")
    return [*lines, *check.not_tried_details]


def _list_some(names: Sequence[str]) -> str:
    names = list(dict.fromkeys(names))
    listed = ", ".join(names[:_MAX_NAMES])
    return f"{listed} and {len(names) - _MAX_NAMES} more" if len(names) > _MAX_NAMES else listed
