"""Assertions whose failure message is enough to act on."""

from collections import defaultdict
from collections.abc import Mapping

from hookrace.core.result import Outcome, Restart
from hookrace.report.text import printable


def assert_no_crashing_pods(outcome: Outcome, allow: Mapping[str, int] | None = None) -> None:
    """Fail if a container, init containers and sidecars included, restarted more often than its component may.

    A component is a pod's `app` label. Those not named in `allow` may not restart at all.
    """
    __tracebackhide__ = True
    by_container: dict[tuple[str, str], list[Restart]] = defaultdict(list)
    for restart in outcome.restarts:
        by_container[restart.pod, restart.container].append(restart)
    lines = []
    for (pod, container), restarts in by_container.items():
        allowance = (allow or {}).get(restarts[0].component, 0)
        if len(restarts) > allowance:
            lines.append(
                f"{pod}/{container}: {len(restarts)} restarts, and {restarts[0].component} is allowed {allowance}"
            )
            for each in restarts:
                blame = "linked to the webhook" if each.blamed_on_webhook else "not linked to the webhook"
                lines.append(f"  at {each.t:.1f} s: exit code {each.exit_code} ({each.reason}), {blame}")
                lines += [f"    | {printable(line)}" for line in each.log]
    if lines:
        raise AssertionError("\n".join(lines))
