"""How long a situation should take on one install. It decides only the order, and which cluster gets which."""

from hookrace.checks import situations
from hookrace.core.kube import annotations_of
from hookrace.core.scenario_spec.scenario import Scenario
from hookrace.install.plan import Server
from hookrace.install.subject import Subject
from hookrace.manifests.pod_templates import is_workload, template_of

# The probes may allow a start far longer than it takes.
_LONGEST_START_SECONDS = 15
_DEFAULT_TIMEOUT = 10


def expected_seconds(situation: Scenario, subject: Subject) -> float:
    own = situation.expected_seconds
    assert not callable(own)
    if subject.lacks("webhook"):
        return own
    install = subject.installable
    servers, start = _in_focus(subject), _start_seconds(subject)
    stop = max((each.conduct.lingers for each in servers), default=0)
    rollout = start * max((each.replicas for each in servers), default=1) + stop
    # A chart's checksum of a certificate that it makes is new at each upgrade.
    rolls = any(
        "checksum" in key for each in install.objects if is_workload(each) for key in annotations_of(template_of(each))
    )
    added = {
        situations.cold_start.name: start,
        situations.rollout.name: rollout,
        situations.upgrade.name: (rollout if rolls else 0) if subject.lacks("earlier-release") else start + rollout,
        situations.hang.name: max(
            (each.spec.get("timeoutSeconds") or _DEFAULT_TIMEOUT for each in install.webhooks), default=0
        ),
        **{each.name: stop for each in (situations.outage, situations.uninstall, situations.interrupted)},
    }
    return float(own + added.get(situation.name, 0))


def first_start_seconds(situation: Scenario, subject: Subject) -> float:
    """The other situations have their stand-ins start at once."""
    return _start_seconds(subject) if situation in (situations.rollout, situations.upgrade) else 0


def _start_seconds(subject: Subject) -> float:
    return max((min(each.conduct.start_seconds, _LONGEST_START_SECONDS) for each in _in_focus(subject)), default=0)


def _in_focus(subject: Subject) -> list[Server]:
    if subject.lacks("webhook"):
        return []
    return [each for each in subject.installable.servers if subject.focus in ("", each.release)]
