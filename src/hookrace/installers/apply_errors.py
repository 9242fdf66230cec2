"""Turns the error output of kubectl or Helm into one typed error for each object that was not written."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from textwrap import shorten
from typing import Self

from hookrace.core.error_classifier import ClassifiedError, classify_error
from hookrace.core.events import FailureReason
from hookrace.core.kube import Object, name_of, namespace_of
from hookrace.manifests.manifest import Document

NO_REASON = "no error message was printed"

# Matches the output lines to drop: patches (which may contain secrets), kubectl's advice, and log messages.
_IRRELEVANT_LINE = re.compile(
    r"\{|to:|Resource: |Name: |Warning: |WARNING: |level=|[IW]\d{4} |\w+\.go:\d+: "
    r"|Please review|are the ways you|\* (If )?[Yy]ou|  (command|manifest|value|current)|See https|ensure CRDs"
)
_START_OF_AN_ERROR = re.compile(
    r'^(?=Error from server|Error: |error: |The \w+ "|resource mapping not found|cannot patch |server-side apply'
    r"|Apply failed with)| && (?=cannot patch |failed to |server-side apply|conflict occurred)",
    re.MULTILINE,
)
_PREAMBLE = re.compile(
    r'Error from server[ (\w)]*: (error when applying patch: )?|for: "\S+": |error when \w+ "\S+": |^Error: '
    r'| from "\S+\.json"'
)
# The API server may quote a whole pod template as the invalid value. The quote is removed, so that the reason that
# follows it fits within _MAX_MESSAGE_LENGTH.
_LONG_INVALID_VALUE = re.compile(r"(?<=Invalid value: )[\w.]*\{.{200,}?\}: ")
_MAX_MESSAGE_LENGTH = 1500
_KIND_NOT_SERVED = re.compile(r"no matches for kind|could not find the requested resource")
# These errors go away once the objects that were written earlier have taken effect.
_TRANSIENT = re.compile(
    r"no matches for kind|not found|could not find the requested|unknown for quota|has been modified|being terminated"
    r"|Timeout|unable to handle the request|failed to download openapi"
)


@dataclass(frozen=True)
class ApplyError:
    """The reason why one document was not written. Only `parse` reads the message; other code reads the fields."""

    document: Document
    message: str
    classified: ClassifiedError
    is_transient: bool  # the same write may succeed a little later
    kind_not_served: bool
    object_not_found: bool
    changes_immutable_field: bool
    is_invalid: bool  # the API server's validation rejected the object

    @classmethod
    def parse(cls, document: Document, message: str) -> Self:
        """Classify a message of the API server, of kubectl or of Helm."""
        classified = classify_error(message)
        return cls(
            document,
            message,
            classified,
            is_transient=classified.call_failed or bool(_TRANSIENT.search(message)),
            kind_not_served=reports_unserved_kind(message),
            object_not_found="not found" in message,
            changes_immutable_field="immutable" in message,
            is_invalid='" is invalid' in message,
        )

    @property
    def ordering_fault(self) -> FailureReason | None:
        """The install-order mistake behind the error, or None for other causes, such as an invalid object."""
        if self.classified.call_failed:
            return "webhook-call"
        if self.kind_not_served:
            return "kind-not-served"
        return "object-not-found" if self.object_not_found else None


def reports_unserved_kind(output: str) -> bool:
    """Return True if a tool's output says that the API server does not know a kind."""
    return bool(_KIND_NOT_SERVED.search(output))


def manifest_file_name(index: int) -> str:
    """Return the name of the file in which the document at this index is passed to kubectl.

    kubectl's errors quote the file name, which identifies the document more reliably than the object's name does.
    """
    return f"{index:05}.json"


def parse_errors(output: str, documents: Sequence[Document], failed: Sequence[int] = ()) -> list[ApplyError]:
    """Assign each error in a tool's output to a document, keeping at most one error per document.

    An error that names no object is assigned to the most likely document, so that the error is not lost. `failed` lists
    the indexes of the documents that were not written, if the tool's output shows which they are.
    """
    if not output:
        return []
    messages: dict[int, str] = {}
    for error_text in _START_OF_AN_ERROR.split(_without_irrelevant_lines(output)):
        if error_text.strip():
            # If several documents are equally likely, prefer a document that has no error yet.
            candidates = sorted(failed, key=lambda index: index in messages) or range(len(documents))
            messages.setdefault(likeliest_index(error_text, documents, candidates), summarize(error_text))
    if not messages:
        messages[0] = summarize(output)
    return [ApplyError.parse(documents[index], message) for index, message in messages.items()]


def summarize(output: str) -> str:
    """Return a tool's error output as one line, without preambles, patches and log messages."""
    one_line = " ".join(_without_irrelevant_lines(output).split())
    text = _LONG_INVALID_VALUE.sub("", _PREAMBLE.sub("", one_line))
    # `shorten` cuts only between words. That matters because redaction would not recognize half of a secret.
    return shorten(text, _MAX_MESSAGE_LENGTH) or NO_REASON


def likeliest_index(error_text: str, documents: Sequence[Document], candidates: Sequence[int]) -> int:
    """Return the index of the candidate document that the error is most probably about."""
    return max(candidates, key=lambda index: _match_strength(error_text, documents[index].obj, index))


def _match_strength(error_text: str, obj: Object, index: int) -> tuple[bool, ...]:
    """Return a sort key for how clearly the error refers to the object. The most reliable test comes first."""
    name, namespace = name_of(obj), namespace_of(obj)
    name_pattern, kind_pattern = re.escape(name), re.escape(obj["kind"])
    kind_and_name = (
        rf'\b{kind_pattern}[\w.]* "{name_pattern}"'
        rf'|"{name_pattern}" with kind {kind_pattern}\b'
        rf"|/{name_pattern};? \S+ Kind={kind_pattern}\b"
    )
    return (
        f'/{manifest_file_name(index)}"' in error_text,
        f'no matches for kind "{obj["kind"]}"' in error_text,
        f'for name: "{name}" namespace: "{namespace}"' in error_text,
        bool(re.search(kind_and_name, error_text, re.IGNORECASE)),
        f'"{name}"' in error_text,
        bool(re.search(rf"\b{kind_pattern}", error_text, re.IGNORECASE)),
        f"{namespace}/{name} " in error_text,
    )


def _without_irrelevant_lines(output: str) -> str:
    return "\n".join(line for line in output.splitlines() if not _IRRELEVANT_LINE.match(line))
