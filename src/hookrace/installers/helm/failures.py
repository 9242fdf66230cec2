"""Parses the error output of a failed Helm command into a HelmFailure."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

from hookrace.core import labels
from hookrace.core.error_classifier import ClassifiedError, classify_error
from hookrace.installers.apply_errors import ApplyError, parse_errors, reports_unserved_kind, summarize
from hookrace.manifests.manifest import Document

_LEFTOVER_CONFLICT = re.compile(r"already exists|invalid ownership metadata|name that is still in use")
_HOOK_OR_JOB = re.compile(r"hook|job", re.IGNORECASE)


@dataclass(frozen=True)
class HelmFailure:
    """Why one run of Helm failed."""

    summary: str  # the error output as one line
    classified: ClassifiedError
    errors: Sequence[ApplyError]  # the errors, each assigned to one of the release's documents. Never empty
    may_be_a_hook: bool  # a hook may have caused the failure
    blocked_by_leftover: bool  # an object left over from an earlier install blocks this install
    kind_not_served: bool = False
    was_interrupted: bool = False  # hookrace stopped Helm on purpose. See impersonation.py

    @classmethod
    def parse(cls, stderr: str, documents: Sequence[Document]) -> Self:
        """Parse the error output of a Helm process that has exited."""
        summary = summarize(stderr)
        return cls(
            summary,
            classify_error(summary),
            parse_errors(stderr, documents),
            may_be_a_hook=bool(_HOOK_OR_JOB.search(stderr.replace("webhook", ""))),
            blocked_by_leftover=bool(_LEFTOVER_CONFLICT.search(summary)),
            kind_not_served=reports_unserved_kind(stderr) and not classify_error(stderr).call_failed,
            was_interrupted=labels.INTERRUPTED_HELM_USER in stderr,
        )

    @classmethod
    def of_stuck_hook(cls, description: str, cause: ApplyError) -> Self:
        """Return the failure for a Helm run that hookrace ended early, because a hook would never have completed."""
        summary = summarize(f"{description}: {cause.message}")
        return cls(
            summary,
            cause.classified,
            [ApplyError.parse(cause.document, summary)],
            may_be_a_hook=True,
            blocked_by_leftover=bool(_LEFTOVER_CONFLICT.search(cause.message)),
        )
