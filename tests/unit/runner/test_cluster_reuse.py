"""Which situations get a new cluster, which are handed one, and which are skipped without any."""

from dataclasses import replace
from types import SimpleNamespace

import pytest
from e2e.faults import CAREFUL, SOUND, on_the_webhook
from e2e.platforms import WIDGET, gate, platform
from unit.checks.test_findings import subject_of
from unit.samples import obj

from hookrace.checks.variants import choose, variants_of
from hookrace.core import events
from hookrace.recording.recorder import Recorder
from hookrace.runner.cluster_reuse import Queue


def name_of(variant):
    return variant.params["situation"]


def chains_of(variants, is_up=lambda variant: True):
    """As the runner takes them, with as many side by side as it is offered."""
    queue, chains = Queue(variants), []
    while queue:
        started = [[each] for each in iter(queue.first_of_a_chain, None)]
        assert started, "some wait, and none can start"
        chains += started
        while started:
            chain = started.pop(0)
            last = chain[-1]
            if following := queue.after(last, is_up=last.scenario.leaves == "installed" and is_up(last)):
                chain.append(following)
                started.append(chain)
    return chains


@pytest.fixture
def variants(tmp_path):
    return [each for each in variants_of(CAREFUL.read(tmp_path), choose()) if name_of(each) != "node-loss"]


def test_all_situations_take_three_clusters(variants):
    chains = chains_of(variants)
    assert sorted(name_of(each) for chain in chains for each in chain) == sorted(map(name_of, variants))
    assert len(chains) == 3


def test_a_cluster_is_handed_on_only_in_the_state_that_is_needed(variants):
    for chain in chains_of(variants):
        assert {each.scenario.starts for each in chain[1:]} <= {"installed"}
        assert {each.scenario.leaves for each in chain[:-1]} <= {"installed"}


def test_one_that_leaves_the_install_down_hands_nothing_on(variants):
    chains = chains_of(variants, lambda variant: name_of(variant) != "outage")
    assert sum(map(len, chains)) == len(variants)
    assert "outage" in [name_of(chain[-1]) for chain in chains]


def makespan_of(variants, monkeypatch):
    """With each taking as long as it is expected to, and clusters that are there at once."""
    now = [0.0]
    monkeypatch.setattr("hookrace.runner.cluster_reuse.time", SimpleNamespace(monotonic=lambda: now[0]))
    monkeypatch.setattr("hookrace.runner.cluster_reuse.BOOT_SECONDS", 0)
    queue, running = Queue(variants), []
    while running := running + [(now[0] + each.expected_seconds, each) for each in iter(queue.first_of_a_chain, None)]:
        running.sort(key=lambda each: each[0])
        now[0], last = running.pop(0)
        if following := queue.after(last, is_up=last.scenario.leaves == "installed"):
            running.append((now[0] + following.expected_seconds, following))
    return now[0]


@pytest.mark.parametrize("slow", ["uninstall", "rollout", "upgrade"])
def test_a_slow_situation_is_not_left_to_the_end(variants, monkeypatch, slow):
    variants = [
        replace(each, scenario=replace(each.scenario, expected_seconds=200)) if name_of(each) == slow else each
        for each in variants
    ]
    first = min(each.expected_seconds for each in variants if each.scenario.starts == "empty")
    assert makespan_of(variants, monkeypatch) <= first + 200 + 1  # the enforcer may follow it


def test_a_long_hang_starts_at_once_and_a_rollout_is_handed_its_cluster(tmp_path):
    slow = SOUND.edited(on_the_webhook("timeoutSeconds: 30")).read(tmp_path)
    chains = chains_of(variants_of(slow, choose(["cold-start,restore,rollout,hang,upgrade,uninstall,enforcer"])))
    assert [name_of(each[0]) for each in chains] == ["hang", "cold-start", "restore"]


def test_an_installs_own_timeout_counts_towards_the_expected_time(tmp_path):
    def hang(seconds):
        edited = SOUND.edited(on_the_webhook(f"timeoutSeconds: {seconds}")).read(tmp_path / str(seconds))
        return variants_of(edited, choose(["hang"]))[0].expected_seconds

    assert hang(30) - hang(5) == 25


def test_no_cluster_goes_to_another_install(tmp_path):
    both = [
        each for install in (CAREFUL, SOUND) for each in variants_of(install.read(tmp_path), choose(["hang,drain"]))
    ]
    assert [len({each.subject.name for each in chain}) for chain in chains_of(both)] == [1, 1]


def test_each_release_has_its_own_turn_and_that_takes_no_more_clusters(tmp_path):
    subject = platform(one=gate("one", "two"), two=gate("two", "app"), app=WIDGET).read(tmp_path)
    variants = [each for each in variants_of(subject, choose()) if not each.skipped]
    turns = [(name_of(each), each.subject.focus) for each in variants if each.subject.focus]
    assert turns == [(situation, name) for situation in ("outage", "upgrade", "uninstall") for name in ("one", "two")]
    assert (len({each.id for each in variants}), len(chains_of(variants))) == (len(variants), 3)


def test_an_earlier_release_needs_an_empty_cluster(tmp_path):
    (upgrade,) = variants_of(CAREFUL.over(SOUND).read(tmp_path), choose(["upgrade"]))
    assert upgrade.scenario.starts == "empty"


def test_what_the_files_rule_out_is_skipped_before_any_cluster(variants):
    assert [name_of(each) for each in variants_of(subject_of("widgets.outage"), choose()) if each.skipped] == [
        "rotation",
        "node-loss",
    ]
    assert not any(each.skipped for each in variants)


@pytest.mark.parametrize(("is_inherited", "restarts"), [(True, [3]), (False, [1, 2, 3])])
def test_a_situation_counts_no_restart_of_the_one_before(is_inherited, restarts):
    def pod(count):
        status = {"containerStatuses": [{"name": "main", "restartCount": count}]}
        return obj("v1", "Pod", "a", "guard", spec={"containers": [{"name": "main"}]}, status=status)

    recorder = Recorder("id", {"guard": "webhook"}, whole_cluster=True)
    recorder.see(pod(2), gone=False, is_inherited=is_inherited)
    recorder.see(pod(3), gone=False)
    assert [each.count for each in recorder.of(events.ContainerRestarted)] == restarts
