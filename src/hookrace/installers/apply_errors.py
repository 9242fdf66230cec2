"""Divides what Helm or kubectl says when it fails among the objects that were refused."""

import re
from collections.abc import Sequence
from textwrap import shorten
from typing import NamedTuple

from hookrace.cluster.api import is_call_failure
from hookrace.core.events import FailureReason
from hookrace.core.kube import name_of, namespace_of
from hookrace.manifests.manifest import Document

# Patches, which may hold secrets, kubectl's advice, and log lines.
_NOISE = re.compile(
    r"\{|to:|Resource: |Name: |Warning: |WARNING: |level=|[IW]\d{4} |\w+\.go:\d+: "
    r"|Please review|are the ways you|\* (If )?[Yy]ou|  (command|manifest|value|current)|See https|ensure CRDs"
)
_NEXT_ERROR = re.compile(
    r'^(?=Error from server|Error: |error: |The \w+ "|resource mapping not found|cannot patch |server-side apply'
    r"|Apply failed with)| && (?=cannot patch |failed to |server-side apply|conflict occurred)",
    re.MULTILINE,
)
_PREAMBLE = re.compile(
    r'Error from server[ (\w)]*: (error when applying patch: )?|for: "\S+": |error when \w+ "\S+": |^Error: '
    r'| from "\S+\.json"'
)
# It can be a whole pod template, and the reason comes after it.
_LONG_VALUE = re.compile(r"(?<=Invalid value: )[\w.]*\{.{200,}?\}: ")
_LONGEST = 1500
_KIND_NOT_SERVED = re.compile(r"no matches for kind|could not find the requested resource")


class Refusal(NamedTuple):
    document: Document
    error: str


def file_for(position: int) -> str:
    """kubectl names the file of a refused object, which tells more surely than the object's name."""
    return f"{position:05}.json"


def refusals_in(said: str, documents: Sequence[Document], among: Sequence[int] = ()) -> list[Refusal]:
    """One for each object. An error that names none goes to the likeliest, so that none is lost.

    `among` has the places of those that are known to have failed, if that is known.
    """
    found: dict[int, str] = {}
    for error in filter(str.strip, _NEXT_ERROR.split(_without_noise(said))):
        untaken_first = sorted(among, key=lambda at: at in found)
        found.setdefault(_likeliest(error, documents, untaken_first or range(len(documents))), in_brief(error))
    return [Refusal(documents[at], error) for at, error in (found or {0: in_brief(said)}).items()] if said else []


def in_brief(said: str) -> str:
    # Only between words, since a private value that is cut in two would no longer be recognised.
    text = _LONG_VALUE.sub("", _PREAMBLE.sub("", " ".join(_without_noise(said).split())))
    return shorten(text, _LONGEST) or "it gave no reason"


def reason_for(error: str) -> FailureReason | None:
    """Why a write failed, if the order of the install is to blame. None for a busy API server, or an invalid object."""
    if is_call_failure(error):
        return "webhook-call"
    if _KIND_NOT_SERVED.search(error):
        return "kind-not-served"
    return "object-not-found" if "not found" in error else None


def _without_noise(said: str) -> str:
    return "\n".join(each for each in said.splitlines() if not _NOISE.match(each))


def _likeliest(error: str, documents: Sequence[Document], among: Sequence[int]) -> int:
    def clues(at: int) -> tuple[bool, ...]:
        obj = documents[at].obj
        name, kind = re.escape(name_of(obj)), re.escape(obj["kind"])
        return (
            f'/{file_for(at)}"' in error,
            f'no matches for kind "{obj["kind"]}"' in error,
            f'for name: "{name_of(obj)}" namespace: "{namespace_of(obj)}"' in error,
            bool(
                re.search(
                    rf'\b{kind}[\w.]* "{name}"|"{name}" with kind {kind}\b|/{name};? \S+ Kind={kind}\b', error, re.I
                )
            ),
            f'"{name_of(obj)}"' in error,
            bool(re.search(rf"\b{kind}", error, re.I)),
            f"{namespace_of(obj)}/{name_of(obj)} " in error,
        )

    return max(among, key=clues)
