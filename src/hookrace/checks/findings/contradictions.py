"""Calls that fail although the server is up. The plan of an install words what it contradicts in itself."""

from collections.abc import Iterator

from hookrace.checks.findings import common_patches
from hookrace.checks.findings.common_patches import NOTHING, Fix
from hookrace.checks.findings.evidence import Case, E, key_of, listed, short, title_of
from hookrace.checks.findings.real_servers import listens_elsewhere
from hookrace.checks.findings.rules.conversion_fails import is_its_own
from hookrace.core import events
from hookrace.core.call_errors import BAD_CERTIFICATE, NOBODY_LISTENS, CallError
from hookrace.core.kube import dig
from hookrace.core.migration import earlier_keys
from hookrace.core.result import Finding
from hookrace.install.plan import Contradiction
from hookrace.manifests.manifest import Webhook


def shown(case: Case, name: str) -> Iterator[Finding]:
    """Those of one finding."""
    return (each for rule in (_contradicted, _on_paper, _calls_fail) for each in rule(case) if each.id == name)


def _contradicted(case: Case) -> Iterator[Finding]:
    for seen in _before_any_upgrade(case, case.timeline.of(events.Contradicted)):
        if found := next((each for each in case.plan.contradictions if each.what == seen.what), None):
            which = "some calls" if found.some_calls else "every call"
            summary = f"{found.what} As written, {which} failed: {short(seen.error)}"
            yield _of_a_contradiction(case, found, seen.key, summary, [seen.index])


def _on_paper(case: Case) -> Iterator[Finding]:
    """Only the real program could show these, so a call to its stand-in would prove nothing."""
    for found in case.plan.contradictions:
        if found.on_paper and case.timeline.of(events.ReleaseUp):
            yield _of_a_contradiction(case, found, found.callers[0], found.what, []).model_copy(
                update={"basis": "read"}
            )


def _calls_fail(case: Case) -> Iterator[Finding]:
    """Where nothing in the input says why, the API server does."""
    by_key = {each.key: each for each in case.webhooks}
    failures = [each for each in _before_any_upgrade(case, case.timeline.of(events.CallsFail)) if not is_its_own(each)]
    for harm in case.by_server((by_key[each.key], each) for each in failures if each.key in by_key):
        error, server = harm.events[0].error, case.server(harm.webhooks[0])
        if server and (moved := listens_elsewhere(case, server, harm.events[:3])):
            yield moved
            continue
        name, fix = why_calls_fail(harm.webhooks[0], harm.events[0].call_error)
        assumption = case.assumed_of_the_certificate(server) if name == "wrong-certificate" else None
        summary = f"With the install complete, every call failed: {short(error)}"
        finding = case.finding(name, "error", harm.webhooks, summary, fix, harm.events[:3], assumption)
        if name == "wrong-certificate" and server and server.real:  # as the first release called it
            finding.earlier_keys = [key_of(finding.model_copy(update={"id": "never-answers"}), "")]
        yield finding.model_copy(update={"untested": listed(finding.webhooks)})


def why_calls_fail(webhook: Webhook, error: CallError) -> tuple[str, str]:
    """The finding, and its fix."""
    if error is CallError.NOT_TLS:
        return "wrong-service", "Target the port on which the server speaks TLS. This one speaks plain HTTP."
    if error in BAD_CERTIFICATE:
        fix = "Give the server a certificate for its Service's name, and put that certificate's CA in the caBundle."
        return "wrong-certificate", fix
    if error is CallError.NO_SERVICE or error in NOBODY_LISTENS:
        fix = "Have clientConfig.service name a port of a Service that selects the server's pods and targets its port."
        return "wrong-service", fix
    if error is CallError.NO_SUCH_PATH:
        path = dig(webhook.spec, "clientConfig", "service", "path", default="/")
        return (
            "wrong-service",
            f"The server does not serve {path}. Set clientConfig.service.path to a path that it does.",
        )
    return "never-answers", "Read the saved logs and events."


def _of_a_contradiction(case: Case, found: Contradiction, key: str, summary: str, evidence: list[int]) -> Finding:
    server = next((each for each in case.servers if key in each.webhooks), None)
    names = [each.name for each in case.webhooks if each.key in found.callers]
    names = names or found.callers  # a conversion that no served version needs
    is_a_guess = found.on_paper or bool(found.dropped)
    finding = Finding(
        id=found.id,
        key=found.fault.key,
        severity="warning" if is_a_guess else "error",
        webhook=names[0],
        webhooks=list(dict.fromkeys(names)),
        server=title_of(server) if server else "",
        untested="" if is_a_guess else listed(names),
        variant="",
        summary=summary,
        fix=found.fix,
        file=found.file,
        line=found.line,
        assumption=found.assumption if is_a_guess or (server and not server.real) else None,
        evidence=evidence,
    )
    details = [key for fault in found.earlier_faults for key in (fault.key, *earlier_keys(fault))]
    details = [detail for detail in dict.fromkeys([*earlier_keys(found.fault), *details]) if detail != found.fault.key]
    finding.earlier_keys = [key_of(finding, detail) for detail in details]
    why_none = "" if found.patches else "the fix needs a new object, port or permission"
    return finding if found.dropped else common_patches.with_fix(case, finding, Fix(found.patches, NOTHING, why_none))


def _before_any_upgrade(case: Case, seen: list[E]) -> list[E]:
    upgrade = case.timeline.action("upgrade")
    return [each for each in seen if not upgrade or each.index < upgrade.index]
