"""From situations to the variants that the runner schedules."""

import shlex
from dataclasses import replace
from itertools import pairwise

import pytest
from installs.faults import BASE_INSTALL, add_webhook_field
from installs.inputs import INSTALLS
from unit.checks.replay import outcome_of, subject_of, variants_of
from unit.samples import configuration, obj, service, text_of, workload

from hookrace import Release, Subject
from hookrace.checks.registry import SITUATIONS
from hookrace.checks.selection import selection_from_config
from hookrace.checks.situation_variants import variant_repeating
from hookrace.cluster.settings import ClusterSettings
from hookrace.core.config import Config


@pytest.fixture
def two_releases(tmp_path):
    """The second release has no webhook server."""
    (tmp_path / "settings.yaml").write_text(text_of(obj("v1", "ConfigMap", "settings", "default")))
    return Subject.read(
        releases=[Release("gate", INSTALLS / BASE_INSTALL.path), Release("settings", tmp_path / "settings.yaml")]
    )


def test_a_variant_is_stored_as_a_check_of_its_situation():
    (variant,) = variants_of(subject_of("budget"), "drain")
    identity = variant.outcome_fields(ClusterSettings())
    assert (identity["id"], identity["scenario"], identity["params"]) == (
        "check/drain",
        "check",
        {"situation": "drain"},
    )
    assert variant.needs_own_cluster


def test_a_situation_is_skipped_if_the_install_lacks_what_it_needs(read_objects):
    variants = variants_of(read_objects(service(), workload(kind="DaemonSet"), configuration()))
    assert [variant.scenario.name for variant in variants if variant.skip_reason] == [
        "mutation",
        "rotation",
        "drain",
        "node-loss",
    ]


def test_some_situations_run_once_for_each_release_that_has_a_server(two_releases):
    drain, uninstall = variants_of(two_releases, "drain", "uninstall")
    assert (drain.id, drain.outcome_fields(ClusterSettings())["params"]["release"]) == ("check/drain", "all")
    assert (uninstall.id, uninstall.scenario.leaves) == ("check/uninstall/release:gate", "installed")


def test_a_trial_repeats_the_situation_for_the_same_release(two_releases):
    (variant,) = variants_of(two_releases, "outage")
    outcome = outcome_of([]).model_copy(update=variant.outcome_fields(ClusterSettings()))
    trial = variant_repeating(outcome, two_releases, trial="fix-1")
    assert (trial.id, trial.subject.targeted_release) == ("fix/fix-1/outage/release:gate", "gate")
    assert shlex.split(trial.command) == [*shlex.split(variant.command), "--prove-fixes"]


@pytest.mark.parametrize(("recording", "starts"), [("budget", "installed"), ("new-path", "empty")])
def test_only_an_upgrade_to_itself_can_take_over_a_running_install(recording, starts):
    (variant,) = variants_of(subject_of(recording), "upgrade")
    assert variant.scenario.starts == starts


def test_a_longer_timeout_makes_the_hang_take_longer(tmp_path):
    def expected_seconds(timeout):
        subject = BASE_INSTALL.edited(add_webhook_field(f"timeoutSeconds: {timeout}")).read(tmp_path / str(timeout))
        return variants_of(subject, "hang")[0].expected_seconds

    assert expected_seconds(30) - expected_seconds(5) == 25


@pytest.mark.parametrize("platforms", [set(), {"gke"}, {"gke", "aks"}])
def test_the_replay_of_the_enforcer_has_the_platforms_of_its_check(platforms):
    (variant,) = variants_of(replace(subject_of("budget"), platforms=frozenset(platforms)), "enforcer")
    words = shlex.split(variant.command)
    given = tuple(value for flag, value in pairwise(words) if flag == "--platform")
    assert selection_from_config(Config(only=("enforcer",), platform=given)).platforms == platforms


@pytest.mark.parametrize(("nodes", "state"), [(0, "installed"), (2, "changed")])
def test_a_restarted_cluster_is_reused_only_if_it_has_no_workers(nodes, state):
    subject = replace(subject_of("budget"), nodes=nodes)
    assert SITUATIONS["restart"].scenario_for(subject).leaves == state
