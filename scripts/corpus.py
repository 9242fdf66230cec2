"""Runs `hookrace check` on each manifest in a folder, and prints a line for each.

Charts are in charts/, OLM bundles in olm/, and a manifest's earlier release under the same name in previous/.
"""

import subprocess
import sys
import textwrap
import time
from collections import Counter
from pathlib import Path

from hookrace.report import store


def namespace_for(file: Path) -> str:
    return f"{file.name}-system" if (file / "Chart.yaml").exists() else "default"


def installs_in(folder: str) -> list[Path]:
    root = Path(folder)
    files = sorted(path for path in root.glob("*") if path.suffix in (".yaml", ".yml", ".json"))
    files += sorted(path.parent for path in root.glob("charts/*/Chart.yaml"))
    files += sorted(path.parent for path in root.glob("olm/*/manifests"))
    if not folder or not files:
        sys.exit("Give a folder with manifests in it: DIR=folder")
    return files


def _options(file: Path) -> list[str]:
    earlier = file.parent / "previous" / file.name
    return ["--namespace", namespace_for(file), *(["--from", str(earlier)] if earlier.exists() else [])]


def main(folder: str, out: str, *flags: str) -> int:
    reached = total = failures = 0
    for file in installs_in(folder):
        began, reports = time.monotonic(), Path(out) / file.stem
        command = [sys.executable, "-m", "hookrace", "check", str(file), "--out", str(reports), *_options(file)]
        finished = subprocess.run([*command, *flags], capture_output=True, text=True)
        print(f"{file.name}: exit {finished.returncode} after {time.monotonic() - began:.0f} s")
        if finished.returncode > 1:
            failures += finished.returncode != 2
            print(textwrap.indent(finished.stderr[-1500:].rstrip(), "  "), flush=True)
            continue
        result = store.load(reports)
        assert result.check
        exercised = sum(webhook.exercised for webhook in result.check.webhooks)
        reached, total = reached + exercised, total + len(result.check.webhooks)
        counts = Counter(f"{finding.id} ({finding.severity})" for finding in result.findings)
        print(f"  {exercised} of {len(result.check.webhooks)} webhooks exercised")
        print("  " + ", ".join(f"{name} x{count}" for name, count in counts.items()), flush=True)
        for finding in result.findings:
            if finding.change:
                print(f"  {finding.id}: {finding.change} {finding.proof}", flush=True)
    print(f"{reached} of {total} webhooks exercised. The reports are in {out}.")
    return int(failures > 0)


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
