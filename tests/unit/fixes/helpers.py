"""Makes patches in the source, as a check does."""

import subprocess
from contextlib import ExitStack

from hookrace import Subject
from hookrace.checks.fixing.fix_records import FixRequest
from hookrace.checks.fixing.fix_set import FixSet
from hookrace.checks.framework.problems import Patch


def make_fixes(subject, *patches, advice=""):
    """Return the fix for each Patch, in their order, and all fixes together."""
    requests = [FixRequest(subject.install, str(number), "any", advice, patch) for number, patch in enumerate(patches)]
    return _carry_out(subject, requests)


def keep_the_ca(subject):
    configuration = subject.install.input_manifest.webhooks[0].configuration
    (fix,), fixes = _carry_out(
        subject, [FixRequest(subject.install, "ca", "any", "", configuration_needing_stable_ca=configuration)]
    )
    return fix, fixes


def _carry_out(subject, requests):
    with ExitStack() as cleanup:
        fixes = FixSet([subject.install], requests, cleanup).to_fixes()
    return [fixes.fix_by_id[request.id] for request in requests], fixes


def written_out(paths, patches):
    """Return the diff and the kustomize patch for one finding with these patches."""
    _, fixes = make_fixes(Subject.read(*paths), Patch(patches))
    return fixes.diff, fixes.kustomize_patch


def git_apply(diff, folder="."):
    subprocess.run(["git", "-C", folder, "apply"], input=diff.encode(), check=True)
