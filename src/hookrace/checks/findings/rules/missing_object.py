"""The finding `missing-object`."""

from collections.abc import Iterator

from hookrace.checks.findings.evidence import Case, title_of
from hookrace.checks.findings.meaning import Meaning
from hookrace.core.kube import describe
from hookrace.core.result import Finding
from hookrace.install.plan.model import MissingObject

MEANING = Meaning(
    "",
    "The install needs an object, or a part of one, that neither the input nor a plain cluster has.",
    "A reference that cannot be optional names it. A placeholder then lets the situations run, where one can.",
    "Correct the reference, or add the object. If your cluster has it, accept the finding.",
)


def in_the_input(case: Case) -> Iterator[Finding]:
    return (finding_for(case, absent) for absent in case.plan.missing)


def finding_for(case: Case, absent: MissingObject) -> Finding:
    user = absent.user
    summary = (
        f"{describe(user.obj)} needs the {absent.title} (field {absent.field}), and nothing in the input provides it. "
        f"On a plain cluster, {absent.effect}."
    )
    fix = "Add it to the install, or add what creates it."
    if absent.nearest:
        summary += f" The nearest that exists is {absent.nearest}."
        fix = f"If {absent.nearest} was meant, correct {absent.field}. Otherwise add what is missing to the install."
    kept_down = [server for server in case.servers if server.ref in absent.unready]
    if not kept_down:
        fix += " If your cluster already has it, accept this finding with `hookrace accept`."
    return Finding(
        id="missing-object",
        severity="error",
        webhook=absent.title,
        webhooks=[absent.title],
        server=title_of(kept_down[0]) if kept_down else "",
        key=absent.title if kept_down else "",
        variant="",
        summary=summary,
        fix=fix,
        file=user.file,
        line=user.line or None,
    )
