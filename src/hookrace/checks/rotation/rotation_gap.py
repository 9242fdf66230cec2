"""The finding `rotation-gap`: calls are lost while the certificate is renewed."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from hookrace.checks.common.gaps import describe_gaps
from hookrace.checks.common.lost_calls import exercised_webhooks, lost_calls_by_server
from hookrace.checks.framework.evidence import Evidence
from hookrace.checks.framework.problems import Problem, workload_title
from hookrace.checks.framework.rules import Rule
from hookrace.checks.rotation.served_certificates import old_certificates_served
from hookrace.core import events, phases
from hookrace.core.error_classifier import CERTIFICATE_ERRORS
from hookrace.core.timeline import first_and_last
from hookrace.install.plan import Server

RULE = Rule(
    "rotation-gap",
    "warning",
    situations=["rotation"],
    description="Webhook calls fail while the server's certificate is being renewed.",
    how_detected=(
        "While test requests are sent continuously, hookrace asks cert-manager or its stand-in to renew the "
        "certificate. It replaces a certificate from a chart or a Job, after it has added the new CA to each caBundle. "
        "It deletes a certificate that a running program generated."
    ),
    how_to_fix=(
        "Sign the certificate with a CA Issuer, or use cert-manager 1.19 or later. Make the server reload its "
        "certificate without a restart."
    ),
)

_KEEP_THE_OLD_CA = "keep the old CA in the caBundle until every pod serves the new certificate."
_LIKE_ITS_STAND_IN = "the real server reloads its certificate as its stand-in does"


@RULE.detects(phase=phases.RENEW)
def calls_lost_in_renewal(evidence: Evidence) -> Iterator[Problem]:
    lost_by_server = {
        server.key: lost for server, lost in lost_calls_by_server(evidence, evidence.phase(phases.RENEW).t)
    }
    for server in evidence.servers:
        renewal = evidence.timeline.first(events.CertificateRenewed, about=server.ref)
        was_not_renewed = renewal is None and evidence.timeline.first(events.NotTried, about=server.ref)
        if was_not_renewed or old_certificates_served(evidence, server):
            continue
        lost = _without_calls_lost_to_a_restart(evidence, server, lost_by_server.get(server.key, []))
        if problem := _lasting_failure(evidence, server, renewal):
            yield problem
        elif lost:
            yield from _passing_failures(evidence, server, renewal, lost)


def _without_calls_lost_to_a_restart(
    evidence: Evidence, server: Server, lost: Sequence[events.Admission]
) -> list[events.Admission]:
    """A restart is one way to load a new certificate, and only the forced refresh restarts all replicas at once."""
    since = evidence.phase(phases.RENEW).t
    kinds = (events.ContainerExited, events.ContainerRestarted, events.PodTerminating)
    has_restarted = any(evidence.pod_events(server, kind, after=since) for kind in kinds)
    return [call for call in lost if not has_restarted or call.call_error in CERTIFICATE_ERRORS]


def _lasting_failure(evidence: Evidence, server: Server, renewal: events.CertificateRenewed | None) -> Problem | None:
    """Return a problem if the renewal broke the webhook. Connections that were already open may have hidden that."""
    if renewal is None:
        return None
    affected = evidence.locate_at_configuration(exercised_webhooks(evidence, server))
    after_renewal = f"After the certificate of {workload_title(server.ref)} was renewed"
    if not renewal.is_new_trusted:
        problem = Problem(
            affected,
            f"{after_renewal}, the caBundle did not get the new CA. Calls on new connections fail from then on.",
            "Have the program that renews the certificate, or cert-manager's cainjector, update every caBundle.",
            [renewal],
        )
    elif down := [served for served in evidence.pod_events(server, events.CertificateServed) if served.is_down]:
        problem = Problem(
            affected,
            f"{after_renewal}, the pod {down[0].ref.name} stopped serving and did not recover.",
            "Read the pod's saved log, and make the server accept a renewed certificate.",
            [renewal, *down[:3]],
        )
    else:
        return None
    if server.runs_real_image or renewal.method == "cert-manager":
        return problem
    return replace(problem, severity="info", assumption=_LIKE_ITS_STAND_IN)


def _passing_failures(
    evidence: Evidence, server: Server, renewal: events.CertificateRenewed | None, lost: Sequence[events.Admission]
) -> Iterator[Problem]:
    timeline = evidence.timeline
    affected = evidence.locate_at_configuration(exercised_webhooks(evidence, server))
    old_ca_dropped, injections = timeline.first(events.BundlesReplaced), timeline.events(events.CaInjected)[-2:]
    lost_in_first_renewal = [call for call in lost if old_ca_dropped is None or call.t < old_ca_dropped.t]
    gap = lost_in_first_renewal or lost
    cited, losses = [*first_and_last(gap), *injections], describe_gaps(gap)
    if renewal and renewal.method == "deletion":
        if lost_in_first_renewal:
            yield Problem(
                affected,
                f"After hookrace deleted the certificate that {workload_title(server.ref)} serves, {losses}. "
                "A renewal on schedule may keep the CA, and then lose no call.",
                f"When the CA changes, {_KEEP_THE_OLD_CA}",
                cited,
                severity="info",
            )
    elif lost_in_first_renewal and (renewal is None or renewal.is_old_trusted):
        yield Problem(
            affected,
            f"While the certificate of {workload_title(server.ref)} was being renewed, {losses}.",
            f"Make the server reload a changed certificate without a restart, and {_KEEP_THE_OLD_CA}",
            cited,
            lost_calls=gap,
            # The manifests do not show how the real server reloads its certificate.
            severity="warning" if server.runs_real_image else "info",
            assumption=None if server.runs_real_image else _LIKE_ITS_STAND_IN,
        )
    elif lost_in_first_renewal:
        is_observed = renewal is not None and renewal.method == "cert-manager"
        yield Problem(
            affected,
            f"The renewal of the certificate of {workload_title(server.ref)} created a new CA, which replaced the old "
            f"CA in the caBundle before the pods had the new certificate. In this test, {losses}.",
            "Sign the certificate with a CA that stays the same across renewals, or use cert-manager 1.19 or later.",
            cited,
            lost_calls=gap,
            severity="warning" if is_observed else "info",
            assumption=None if is_observed else "the real injector replaces the old CA, as its stand-in does",
        )
    elif server.has_self_signed_certificate:
        yield Problem(
            affected,
            "The server's certificate comes from a SelfSigned Issuer, so each renewal creates a new CA. "
            "cert-manager before 1.19 replaces the caBundle immediately, but the pod's mounted Secret is updated "
            f"up to 90 s later. In this test, {losses}.",
            "Use cert-manager 1.19 or later, or sign the certificate with a CA Issuer, whose CA stays the same "
            "across renewals.",
            cited,
            severity="info",
            assumption="the old CA is removed from the caBundle immediately, as cert-manager before 1.19 does",
        )
