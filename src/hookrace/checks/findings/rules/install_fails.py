"""The finding `install-fails`."""

from collections.abc import Iterator
from textwrap import shorten

from hookrace.analysis.deadlocks import own_refusals
from hookrace.analysis.timeline import indexes
from hookrace.checks.findings import common_patches, install_order
from hookrace.checks.findings.common_patches import Fix
from hookrace.checks.findings.evidence import Case, about
from hookrace.checks.findings.meaning import Meaning
from hookrace.checks.findings.stalled import what_it_prevents
from hookrace.checks.findings.wait_graph import has_a_cycle
from hookrace.core import events
from hookrace.core.kube import dig
from hookrace.core.result import Finding
from hookrace.installers.argocd import sync_annotations
from hookrace.manifests.strategic_merge import patch_for

MEANING = Meaning(
    "",
    "The API server rejects an object of the install, or a step needs what only comes later. So the install fails.",
    "An object is rejected and your tool does not retry it with success, or a sync stands still for 35 s.",
    "Correct what the error names.",
)


def find(case: Case) -> Iterator[Finding]:
    of_the_order = list(install_order.failures(case))
    yield from of_the_order
    explained = {index for finding in of_the_order for index in finding.evidence}
    yield from _stalled_syncs(case, explained)
    for each in case.timeline.of(events.ObjectRejected):
        if case.is_this_releases(each) and each.index not in explained:
            summary = f"{each.by[0].upper()}{each.by[1:]} rejects it, so the install fails: {shorten(each.error, 600)}"
            if each.by == "its own container":
                summary = f"It keeps failing, so the install does too: {shorten(each.error, 600)}"
            finding = about(each, "install-fails", "error", [each.subject], summary, "Correct what the error names.")
            finding.key = each.namespace
            rejected = [one for one in case.webhooks if one.configuration.ref[1:] == each.ref[1:]]
            fix = common_patches.without_placeholders(rejected if "caBundle" in each.error else [])
            yield common_patches.with_fix(
                case, finding, fix if fix.patches else Fix(why_none="only you know the right value")
            )


def _stalled_syncs(case: Case, explained: set[int]) -> Iterator[Finding]:
    timeline = case.timeline
    stalled, missed = timeline.first(events.SyncStalled), timeline.first(events.DeadlineMissed)
    if not stalled or not missed or timeline.action("earlier") or timeline.action("upgrade"):
        return
    if stalled.index in explained:
        return
    if timeline.of(events.Contradicted) or own_refusals(timeline) or has_a_cycle(case):  # their rules say why
        return
    mounts = [each for each in timeline.of(events.MountFailed) if each.namespace == stalled.namespace]
    summary = f"{shorten(stalled.text, 600).rstrip('.')}." + (f" {mounts[-1].text}." if mounts else "")
    blamed = [each for each in case.webhooks if each.is_named_in(stalled.error)]
    blamed = [each for each in blamed if case.server(each) == case.server(case.blamed_for(stalled.error))]
    fix = f"Put what {stalled.subject} needs into an earlier step of the sync, or into the same."
    if blamed:
        fix = f"Put {stalled.subject} into a later step than the server of {blamed[0].name}, or have that spare it."
    if timeline.action("restore") and blamed:
        summary = f"Its server is never applied if a restore brings the configuration first. {summary}"
        finding = case.finding("self-deadlock", "warning", blamed, summary, fix, [stalled, missed])
    else:
        finding = about(stalled, "install-fails", "error", [stalled.subject], summary, fix)
        finding.key, finding.untested = f"sync/{stalled.namespace}".rstrip("/"), what_it_prevents(case)
        finding.evidence = indexes([stalled, missed, *mounts[-1:]])
    yield common_patches.with_fix(case, finding, _into_its_wave(case, stalled, {each.secret for each in mounts}))


def _into_its_wave(case: Case, stalled: events.SyncStalled, secrets: set[str | None]) -> Fix:
    """A Secret that the pod waits for, or its Certificate and that one's issuer."""
    documents = case.written.documents
    waiting = next((each for each in documents if each.ref[1:] == stalled.ref[1:] and not each.hooks), None)
    own = [each for each in documents if each.ref.namespace in (stalled.namespace, "")]
    needed = [each for each in own if each.ref.kind == "Secret" and each.ref.name in secrets]
    needed += [each for each in own if each.ref.kind == "Certificate" and each.obj["spec"].get("secretName") in secrets]
    issuers = {dig(each.obj, "spec", "issuerRef", "name") for each in needed}
    needed += [each for each in own if each.ref.kind.endswith("Issuer") and each.ref.name in issuers]
    if waiting and (wave := waiting.wave) is not None:
        change = {"metadata": {"annotations": {sync_annotations.WAVE: str(wave)}}}
        if late := [patch_for(each.obj, change) for each in needed if sync_annotations.wave_of(each.obj) > wave]:
            return Fix(late, common_patches.NOTHING)
    return Fix(why_none="only you can say in which step each object belongs")
