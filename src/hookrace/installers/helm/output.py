"""The lines that Helm prints around its manifests. They are blanked, so that every other line keeps its number."""

import re
from textwrap import shorten

from hookrace.core.errors import InputError

# Each starts in the first column, where a manifest has only its few top-level keys.
_LOG_LINES = (
    r"Pulled: \S+$",
    r"Digest: \w+:\w+$",
    r"(?:WARNING|Warning|warning): ",
    r"(?:time=\S+ )?level=[A-Za-z]+ msg=",  # Helm 4
    r"\w+\.go:\d+: ",  # Helm 3
    r"\d{4}/\d\d/\d\d \d\d:\d\d:\d\d ",  # Go's own logger
    r"[IWE]\d{4} \d\d:\d\d:\d\d\.\d+ ",  # Kubernetes' client
    r'Release "[^"\n]+" (?:does not exist|has been upgraded)',
    r"(?:HOOKS|MANIFEST):[ \t]*$",
    # From --dependency-update.
    r"Hang tight while |Getting updates for |\.\.\.Successfully got an update |Update Complete\. ",
    r"Saving \d+ charts$|Downloading \S+ from repo |Deleting outdated charts$|Dependency \S+ did not declare ",
)
_RELEASE = r"NAME: .*\n(?:LAST DEPLOYED|NAMESPACE): "
_MESSAGE = re.compile(
    # With --debug, the release's header holds its values too.
    rf"^(?:(?P<header>{_RELEASE}(?s:.*?)(?=^(?:HOOKS|MANIFEST|NOTES):[ \t]*$|^---|\Z))"
    # NOTES are free text, with `---` and example objects, so only another release ends them.
    rf"|(?P<notes>NOTES:[ \t]*$(?s:.*?)(?=^{_RELEASE}|\Z))"
    r"|(?P<error>Error: .*)"
    rf"|(?:{'|'.join(_LOG_LINES)}).*)",
    re.MULTILINE,
)


def without_helm_messages(text: str, name: str, namespace: str) -> tuple[str, list[str]]:
    """The text, and notes that say what was left out."""
    notes, line, position = [], 1, 0
    spans: list[tuple[int, int]] = []
    for match in _MESSAGE.finditer(text):
        line += text.count("\n", position, match.start())
        position = match.start()
        last = line + match[0].rstrip().count("\n")
        first = spans.pop()[0] if spans and spans[-1][1] == line - 1 else line
        spans.append((first, last))
        if match["error"]:
            raise InputError(
                f"{name}:{line}: the command that wrote this failed, and its error is on this line. Run it alone."
            )
        if match["notes"] and re.search(r"^apiVersion:", match[0], re.MULTILINE):
            notes.append(f"{name}:{line}: the objects after NOTES: are taken for the chart's examples, and left out.")
        release = re.search(r"^NAMESPACE: (\S+)", match["header"] or "", re.MULTILINE)
        if release and release[1] != namespace:
            notes.append(
                f"{name}:{line}: this release is for namespace {release[1]}, but objects that name none "
                f"are put in {namespace}. To match it, pass --namespace {release[1]}."
            )
    if not spans:
        return text, []
    shown = ", ".join(str(first) if first == last else f"{first}-{last}" for first, last in spans)
    notes.insert(0, f"{name}: these lines are Helm's messages, and are left out: {shorten(shown, 100)}.")
    return _MESSAGE.sub(lambda match: "\n" * match[0].count("\n"), text), notes
