"""The finding `wrong-certificate`."""

from collections.abc import Iterator

from hookrace.checks.findings import contradictions
from hookrace.checks.findings.evidence import Case
from hookrace.checks.findings.meaning import Meaning
from hookrace.core.kube import describe
from hookrace.core.result import Finding
from hookrace.install.plan.issuers import refusal_of

MEANING = Meaning(
    "cold-start",
    "The API server cannot trust the server's certificate, so no call succeeds.",
    "The install runs as written, with the certificate and the caBundle that it asks for, and a real call fails.",
    "Give the Certificate the name SERVICE.NAMESPACE.svc, and inject the caBundle from that same Certificate.",
)


def find(case: Case) -> Iterator[Finding]:
    yield from contradictions.shown(case, "wrong-certificate")
    if not case.plan.brings_issuer:  # a real cert-manager refuses them itself
        yield from _refused_and_not_served(case)


def _refused_and_not_served(case: Case) -> Iterator[Finding]:
    """An invalid Certificate or Issuer fails the install, even if no webhook needs it and so no call shows it."""
    served = {contradiction.fault.key for contradiction in case.plan.contradictions}
    for document in case.documents:
        if document.is_installed and (refused := refusal_of(document.obj)) and refused.fault.key not in served:
            yield Finding(
                id="wrong-certificate",
                key=refused.fault.key,
                severity="error",
                basis="read",
                webhook=describe(document.obj),
                variant="",
                summary=f"{refused.what} So the install fails on a cluster that has cert-manager.",
                fix=refused.fix,
                file=document.file,
                line=document.line,
            )
