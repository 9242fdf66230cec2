"""How the patches of several findings fit together."""

from contextlib import ExitStack

import pytest
from unit.checks.replay import write_install

from hookrace import Subject
from hookrace.checks.fixing.fix_records import FixRequest
from hookrace.checks.fixing.fix_set import FixSet
from hookrace.checks.framework.problems import Patch
from hookrace.manifests.strategic_merge import patch_for, patch_for_webhook


@pytest.fixture
def install(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return Subject.read(write_install("budget")).install


def make_fixes(install, *patches):
    requests = [FixRequest(install, f"key-{number}", "a-rule", "", patch) for number, patch in enumerate(patches)]
    with ExitStack() as scratch_folders:
        fixes = FixSet([install], requests, scratch_folders).to_fixes()
    return fixes, [fixes.fix_by_id[request.id] for request in requests]


def test_a_fix_that_would_undo_an_earlier_one_is_left_out_of_the_diff(install):
    timeouts = [Patch([patch_for_webhook(install.webhooks[0], {"timeoutSeconds": seconds})]) for seconds in (3, 7)]
    fixes, (first, second) = make_fixes(install, *timeouts)
    assert (first.changed_files, second.changed_files, fixes.kustomize_patch) == (["install.yaml"], [], "")
    assert ("timeoutSeconds: 3" in fixes.diff, "timeoutSeconds: 7" in fixes.diff) == (True, False)


def test_a_patch_follows_a_port_that_another_fix_moves(install):
    service = install.input_manifest.of_kind("Service")[0].obj

    def target(port):
        return [patch_for(service, {"spec": {"ports": [{"port": 443, "targetPort": port}]}})]

    _, (follower, _) = make_fixes(install, Patch(target(9443)), Patch(target(10250), old_and_new_port=(9443, 10250)))
    assert follower.patches == target(10250)
