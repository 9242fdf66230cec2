"""The words for one finding. Every format uses these, so that all say the same."""

from hookrace.core.result import Finding

_BASES = {
    "observed": "observed on the cluster.",
    "stand-in": "observed with a stand-in in place of a real program.",
    "read": "read from the manifests.",
}
_PROOF_LABELS = {True: "Proved", False: "Not proved", None: "Patch"}


def level_of(finding: Finding) -> str:
    return finding.severity if finding.accepted is None else "accepted"


def location_of(finding: Finding) -> str:
    return f"{finding.file}:{finding.line}" if finding.file and finding.line else finding.file


def heading_of(finding: Finding) -> str:
    return f"{level_of(finding)} {finding.id}  {location_of(finding)}".rstrip()


def details_of(finding: Finding) -> list[tuple[str, str]]:
    """Return the labelled lines that follow a finding's summary, without its key and its replay command."""
    details = [("Affects", finding.about), ("Profiles", ", ".join(finding.profiles))]
    if finding.accepted is not None:
        details.append(("Accepted", finding.accepted))
    else:
        details += [
            ("Cycle", " -> ".join(step.waits for step in [*finding.cycle, *finding.cycle[:1]])),
            ("Fix", finding.fix),
            ("Change", finding.change),
            (_PROOF_LABELS[finding.proved], finding.proof),
            ("Trade-off", finding.gives_up),
            ("Basis", _BASES.get(finding.basis or "", "")),
            ("Assumes", finding.assumption or ""),
        ]
    return [(label, text) for label, text in details if text]
