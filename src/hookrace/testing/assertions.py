"""Assertions for tests, with failure messages that include the details needed to debug the failure."""

from collections import defaultdict
from collections.abc import Mapping

from hookrace.core.result import Outcome, Restart
from hookrace.report.text import printable


def assert_no_crashing_pods(outcome: Outcome, allow: Mapping[str, int] | None = None) -> None:
    """Fail if any container restarted more often than `allow` permits. Init containers and sidecars are included.

    `allow` maps a component (a pod's `app` label) to the permitted number of restarts per container. Components that
    are not listed must not restart at all.
    """
    __tracebackhide__ = True
    restarts_by_container: dict[str, list[Restart]] = defaultdict(list)
    for restart in outcome.restarts:
        restarts_by_container[f"{restart.pod}/{restart.container}"].append(restart)
    lines = []
    for container, restarts in restarts_by_container.items():
        component = restarts[0].component
        allowed = (allow or {}).get(component, 0)
        if len(restarts) > allowed:
            lines.append(f"{container}: {len(restarts)} restarts, and {component} is allowed {allowed}")
            lines += map(_describe_restart, restarts)
    if lines:
        raise AssertionError("\n".join(lines))


def _describe_restart(restart: Restart) -> str:
    blame = "linked to the webhook" if restart.blamed_on_webhook else "not linked to the webhook"
    heading = f"  at {restart.t:.1f} s: exit code {restart.exit_code} ({restart.reason}), {blame}"
    return "\n".join([heading, *(f"    | {printable(line)}" for line in restart.log)])
