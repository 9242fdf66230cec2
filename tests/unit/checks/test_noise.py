"""One cause is one finding, what the author chose is info, and advice names the chart's own value."""

import pytest
from e2e import releases
from e2e.faults import SOUND
from e2e.real import may
from e2e.together import HERE
from unit.checks.test_findings import subject_of, timeline_of

from hookrace.analysis import common_advice
from hookrace.analysis.judge import judge
from hookrace.checks.findings import findings, shown_by
from hookrace.checks.fixing.chart_values import name_the_values
from hookrace.checks.variants import choose, run_check
from hookrace.cluster.settings import Settings
from hookrace.core import events
from hookrace.core.result import Finding
from hookrace.lab.sample_objects import reason_in
from hookrace.runner.session import Session

IGNORE, MUTATING = ("Policy: Fail", "Policy: Ignore"), ("kind: Validating", "kind: Mutating")


def timeline(*happened):
    return [each.model_copy(update={"t": at}).as_event() for at, each in enumerate(happened)]


def probe(audience, **fate):
    blank = {"label": "a request", "aimed_at": ["validating/gate/gate.acme.example"], "refused_by": "", "skipped": []}
    return events.ProbeSent.model_validate(blank | {"audience": audience} | fate)


@pytest.mark.parametrize(
    ("edits", "severity"),
    [
        ((IGNORE,), "info"),
        ((IGNORE, MUTATING), "warning"),
        ((IGNORE, ("apiGroups: [acme.example]", "apiGroups: ['*']"), ("[widgets]", "['*']")), "warning"),
    ],
)
def test_ignore_on_a_validator_of_its_own_kinds_is_the_authors_choice(tmp_path, edits, severity):
    skipped = timeline(events.Action(verb="stop"), probe("own", skipped=["gate.acme.example"]))
    (found,) = shown_by(skipped, SOUND.edited(*edits).read(tmp_path))
    assert (found.id, found.severity) == ("silent-skip", severity)


@pytest.mark.parametrize(("edits", "severity"), [((IGNORE,), "info"), ((IGNORE, MUTATING), "warning"), ((), "warning")])
def test_so_is_the_gap_in_its_rollout(edits, severity):
    (found,) = shown_by(timeline_of("shutdown"), subject_of("shutdown", *edits))
    assert (found.id, found.severity) == ("rollout-gap", severity)


def test_a_hang_on_the_very_requests_that_an_outage_refuses_is_one_finding(tmp_path):
    subject = SOUND.read(tmp_path)
    refused = probe("system", refused_by="gate.acme.example", namespace="kube-system", seconds=10)
    outage, hang = (judge(timeline(events.Action(verb=verb), refused)) for verb in ("stop", "hang"))

    def warnings(*outcomes):
        return [each for each in findings(outcomes, subject) if each.severity == "warning"]

    assert [each.id for each in warnings(outage, hang)] == ["blocks-system"]
    assert [(each.id, "Ignore" in each.summary) for each in warnings(hang)] == [("hang-blocks", False)]


def tightened(crd, field, most):
    error = f'Gear "a" is invalid: {field}: Invalid value: 99: {field} in body should be less than or equal to {most}'
    about = {"subject": f"CustomResourceDefinition/{crd}", "obj": "{}"}
    return events.Tightened(field=field, error=error, reason=reason_in(error), **about)


def test_one_changed_bound_is_one_finding_wherever_its_type_is_used(tmp_path):
    same = [tightened("a", "spec.size", 5), tightened("a", "spec.spare[*].size", 5), tightened("b", "spec.x.size", 5)]
    others = [tightened("b", "spec.size", 7), tightened("b", "spec.count", 5)]
    found = shown_by(timeline(events.Action(verb="upgrade"), *same, *others), SOUND.read(tmp_path))
    assert [each.key for each in found] == ["spec.size", "spec.size", "spec.count"]
    assert "spec.x.size of b" in found[0].summary
    assert "schema-tightened:b:spec.x.size" in found[0].earlier_keys


def test_webhooks_with_no_rules_are_told_with_no_cluster(tmp_path):
    subject = SOUND.edited(
        ("  rules: [{apiGroups: [acme", "  # rules: [{apiGroups: [acme"),
        may("update", "validatingwebhookconfigurations", "admissionregistration.k8s.io"),
    ).read(tmp_path)
    with Session(Settings()) as session:
        result = run_check(subject, choose(), session)
    assert all(each.skipped for each in result.variants)
    (found,) = [each for each in result.findings if each.severity != "info"]
    assert (found.severity, "--image" in found.fix, "--registered" in found.fix) == ("error", True, True)


@pytest.mark.parametrize(
    ("fix", "named"),
    [
        (common_advice.KEEP_THE_CERTIFICATE, "switch on the chart's value tls.reuse."),
        ("Run two replicas.", "The chart sets replicas by its value server.replicas."),
        ("Set failurePolicy: Fail.", "The chart sets failurePolicy by its value hook.failurePolicy."),
        ("Lower timeoutSeconds.", "Lower timeoutSeconds."),
    ],
)
def test_advice_names_the_value_that_a_render_shows_to_do_it(tmp_path, fix, named):
    about = {"webhook": "gate.acme.example", "server": "Deployment acme/gate", "variant": "", "summary": ""}
    finding = Finding(
        id="any", severity="warning", fix=fix, keeps_the_ca=fix == common_advice.KEEP_THE_CERTIFICATE, **about
    )
    name_the_values([finding], releases.MORE["value-keeps-the-ca"].install.read(tmp_path))
    assert finding.fix.endswith(named)
    assert "lookup" not in finding.fix


def test_webhooks_that_match_nothing_for_one_reason_are_one_finding(tmp_path):
    text = (HERE / SOUND.path).read_text().partition("webhooks:\n")[2]
    dead = [
        text.replace("gate.acme", f"{name}.acme").replace("[v1], op", f"[{version}], op")
        for name, version in ("ax", "bx", "cz")
    ]
    subject = SOUND.edited(("webhooks:\n", f"webhooks:\n{''.join(dead)}")).read(tmp_path)
    found = [each for each in findings([judge(timeline(events.Action()))], subject) if each.id == "matches-nothing"]
    assert [each.webhooks for each in found] == [["a.acme.example", "b.acme.example"], ["c.acme.example"]]
