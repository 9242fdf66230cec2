"""Patches made in the source, as a check does that."""

import subprocess
from contextlib import ExitStack

from hookrace import Subject
from hookrace.checks.checked import Checked
from hookrace.checks.fixing.fix_set import Fixes, keys_with_a_fix
from hookrace.core.result import Check, Finding
from hookrace.manifests.strategic_merge import as_one


def finding_with(*patches, key="a", **fields):
    text = {"id": "any", "severity": "warning", "webhook": "gate.acme.example", "variant": "", "summary": "", "fix": ""}
    return Finding(key=key, patch=as_one(patches) if patches else None, **text | fields)


def written(subject, *found):
    checks, check = [Checked(subject, [], list(found))], Check()
    with ExitStack() as folders:
        Fixes(checks, keys_with_a_fix(checks), folders).write_into(check)
    return check


def written_out(paths, patches):
    check = written(Subject.read(*paths), finding_with(*patches))
    return check.diff, check.kustomize_patch


def git_apply(diff, folder="."):
    subprocess.run(["git", "-C", folder, "apply"], input=diff.encode(), check=True)
