"""The finding `conversion-fails`."""

from collections.abc import Iterator

from hookrace.checks.findings import common_patches
from hookrace.checks.findings.evidence import Case, listed, short
from hookrace.checks.findings.meaning import Meaning
from hookrace.core import events
from hookrace.core.call_errors import WRONG_ANSWER, CallError
from hookrace.core.kube import dig
from hookrace.core.result import Finding
from hookrace.manifests.manifest import conversion_key

MEANING = Meaning(
    "",
    "A CRD's conversion webhook does not convert, or loses a field. Its other versions cannot be used, or lose data.",
    "An object is written and read in each served version. With a real server, it is also sent to each and back.",
    "Serve the path that the CRD names, and keep in an annotation what a version has no field for.",
)
_IN_THE_PROGRAM = common_patches.Fix(why_none="the change is in the server's program")


def find(case: Case) -> Iterator[Finding]:
    by_key = {each.key: each for each in case.webhooks if each.converts}
    failures = [
        each for each in case.timeline.of(events.CallsFail) if is_its_own(each) and case.is_of_this_release(each)
    ]
    for harm in case.by_server((by_key[each.key], each) for each in failures if each.key in by_key):
        error, first = harm.events[0].error, harm.webhooks[0]
        fix = "Have it convert between all served versions. If it only refuses a made-up object, give one with --probe."
        if harm.events[0].call_error is CallError.NO_SUCH_PATH:
            path = dig(first.spec, "clientConfig", "service", "path", default="/")
            fix = f"Have the server serve conversions at {path}, or give the CRD the path that it does serve."
        summary = (
            f"The server takes the call and does not convert, so only the stored version can be used: {short(error)}"
        )
        finding = case.finding("conversion-fails", "error", harm.webhooks, summary, fix, harm.events[:3])
        yield common_patches.with_fix(
            case, finding.model_copy(update={"untested": listed(finding.webhooks)}), _IN_THE_PROGRAM
        )
    losses = [each for each in case.timeline.of(events.ConversionLoses) if case.is_of_this_release(each)]
    for key in dict.fromkeys(each.key for each in losses if each.key in by_key):
        own = [each for each in losses if each.key == key]
        trips = "; ".join(f"{listed(each.fields)}, from {each.written_in} to {each.by_way_of} and back" for each in own)
        summary = f"An object does not survive its conversion. It loses {trips}."
        fix = "Convert those fields both ways. Keep in an annotation what the other version has no field for."
        finding = case.finding("conversion-fails", "error", [by_key[key]], summary, fix, own)
        finding.key = f"loses/{by_key[key].configuration.ref.name}"
        yield common_patches.with_fix(case, finding, _IN_THE_PROGRAM)


def is_its_own(failure: events.CallsFail) -> bool:
    """A call that does not arrive is the fault of the certificate or of the Service."""
    return failure.key.startswith(conversion_key("")) and failure.call_error in WRONG_ANSWER - {CallError.NOT_TLS}
