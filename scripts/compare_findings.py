"""Pins the findings of many checks, and shows how a later run differs. Use it around a change that should alter none.

    compare_findings.py save REPORTS PINS.json
    compare_findings.py diff REPORTS PINS.json

REPORTS is a folder with a result.json somewhere below it for each check, as `make cases` and `make corpus` leave.
This is no test, since an info finding about a race may come and go between two runs of the same code.
"""

import json
import sys
from pathlib import Path

from hookrace.report import store


def findings_by_check(reports: Path) -> dict[str, list[str]]:
    """Return the exit status under the default --fail-on, and each finding's severity, id and key."""
    checks = {}
    for result_file in sorted(reports.rglob("result.json")):
        findings = store.load(result_file.parent).findings
        exit_status = int(any(finding.fails("error") for finding in findings))
        lines = sorted(f"{finding.severity} {finding.id} {finding.key}" for finding in findings)
        checks[result_file.parent.relative_to(reports).as_posix()] = [f"exit {exit_status}", *lines]
    return checks


def print_differences(pinned: dict[str, list[str]], current: dict[str, list[str]]) -> bool:
    """Return True if a check that both runs have differs."""
    in_both = sorted(pinned.keys() & current.keys())
    differing = [check for check in in_both if pinned[check] != current[check]]
    for check in differing:
        print(check)
        for line in sorted(set(pinned[check]) - set(current[check])):
            print(f"  - {line}")
        for line in sorted(set(current[check]) - set(pinned[check])):
            print(f"  + {line}")
    print(
        f"{len(differing)} of {len(in_both)} checks differ. {len(pinned.keys() - current.keys())} pinned checks "
        f"were not run, and {len(current.keys() - pinned.keys())} have no pin."
    )
    return bool(differing)


def main(arguments: list[str]) -> int:
    if len(arguments) != 3 or arguments[0] not in ("save", "diff"):
        sys.exit(__doc__)
    action, reports, pins = arguments[0], Path(arguments[1]), Path(arguments[2])
    current = findings_by_check(reports)
    if not current:
        sys.exit(f"There is no result.json below {reports}. Run `make cases` or `make corpus` first.")
    if action == "save":
        pins.write_text(json.dumps(current, indent=1) + "\n")
        return 0
    return int(print_differences(json.loads(pins.read_text()), current))


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
