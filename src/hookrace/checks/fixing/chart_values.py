"""Names the chart's own value that a finding's advice asks to change, where a render shows that it does so."""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from hookrace.analysis import common_advice
from hookrace.checks.findings.evidence import title_of
from hookrace.core.kube import Object, ObjectRef, dig
from hookrace.core.result import Finding
from hookrace.fixes import helm_certificates
from hookrace.fixes.chart_trials import Chart
from hookrace.fixes.helm_values import NAMESPACE_LISTS
from hookrace.fixes.source_copy import NoChange
from hookrace.install.lifecycle_settings import is_budget_of
from hookrace.install.plan import Server
from hookrace.install.subject import Subject
from hookrace.manifests.manifest import Webhook
from hookrace.manifests.pod_templates import pod_of

_MOST_TRIES = 8  # for each field


@dataclass(frozen=True)
class Field:
    """One that advice may name."""

    name: str
    advised: str  # a pattern for such advice
    named: str  # and one for the values that are worth a render
    of: str  # webhook, container, workload or budget


_FIELDS = (
    Field("failurePolicy", "failurePolicy", "failurePolicy", "webhook"),
    Field("timeoutSeconds", "timeoutSeconds", "timeout", "webhook"),
    Field(
        "namespaceSelector",
        "namespaceSelector",
        NAMESPACE_LISTS,
        "webhook",
    ),
    Field("objectSelector", "objectSelector", "objectSelector", "webhook"),
    Field("matchConditions", "matchCondition", "matchCondition", "webhook"),
    Field("replicas", "two replicas", "replica", "workload"),
    Field("strategy", "RollingUpdate strategy", "strategy", "workload"),
    Field("lifecycle", "preStop", "lifecycle|preStop", "container"),
    Field("readinessProbe", "readinessProbe", "readiness", "container"),
    Field("ports", "listen on", "port$", "container"),
    Field("PodDisruptionBudget", "PodDisruptionBudget", "pdb|disruption", "budget"),
)


def name_the_values(findings: Sequence[Finding], subject: Subject) -> None:
    install, releases = subject.installable, {each.name: each for each in subject.source.releases}
    chart_at = cache(lambda path, name: Chart(path, releases[name].namespace, releases[name].helm))
    for finding in (each for each in findings if each.severity != "info"):
        webhook = next((each for each in install.webhooks if each.name == finding.webhook), None)
        server = next((each for each in install.servers if title_of(each) == finding.server), None)
        if not webhook or not (path := webhook.configuration.origin.chart):
            continue
        chart = chart_at(path, webhook.release)
        if finding.keeps_the_ca and (keeps := list(_keeping_the_ca(chart, webhook))):
            named = f"{common_advice.KEEP_THE_CA}: switch on the chart's value {' or '.join(keeps)}."
            finding.fix = finding.fix.replace(common_advice.KEEP_THE_CERTIFICATE, named)
        advised = [each for each in _FIELDS if re.search(each.advised, finding.fix)]
        values = {each.name: _value_for(chart, each, webhook, server) for each in advised}
        if said := [f"{field} by its value {value}" for field, value in values.items() if value]:
            finding.fix += f" The chart sets {', and '.join(said)}."


def _value_for(chart: Chart, field: Field, webhook: Webhook, server: Server | None) -> str:
    template = Path(webhook.file if field.of == "webhook" or not server else server.file)
    before = _read(chart.rendered(), field, webhook, server)
    for value in chart.values_like(field.named, template)[:_MOST_TRIES]:
        if (objects := chart.with_a_changed(value)) and _read(objects, field, webhook, server) != before:
            return value
    return ""


def _keeping_the_ca(chart: Chart, webhook: Webhook) -> Iterator[str]:
    """A switch that guards a `lookup`, or else, if no `lookup` can be added, one that keeps the caBundle the same."""
    if switches := list(chart.switches_of_a_lookup()):
        yield from switches
        return
    with suppress(NoChange, OSError, LookupError):
        helm_certificates.keeping_the_certificate(Path(webhook.file).read_text(errors="replace"))
        return  # the diff adds a `lookup`, as the advice says
    field = Field("clientConfig", "", "", "webhook")
    if _read(chart.rendered(), field, webhook, None) == _read(chart.render(), field, webhook, None):
        return
    for value in [each for each in chart.values_like("cert|tls|ssl", Path(webhook.file)) if chart.is_off(each)][
        :_MOST_TRIES
    ]:
        first, second = (_read(chart.render(f"{value}=true"), field, webhook, None) for _ in range(2))
        if first and first == second:
            yield value


def _read(objects: dict[ObjectRef, Object], field: Field, webhook: Webhook, server: Server | None) -> object:
    if field.of == "webhook":
        entries = dig(objects.get(webhook.configuration.ref), "webhooks", default=[])
        return next((each.get(field.name) for each in entries if each.get("name") == webhook.name), None)
    if not server or not (workload := objects.get(server.ref)):
        return None
    if field.of == "budget":
        return [each["spec"] for each in objects.values() if is_budget_of(each, workload)]
    if field.of == "workload":
        return workload["spec"].get(field.name)
    return [each.get(field.name) for each in pod_of(workload)["containers"] if each["name"] in server.containers]
