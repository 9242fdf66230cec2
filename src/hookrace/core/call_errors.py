"""Superseded by error_classifier."""

from hookrace.core.error_classifier import (
    ANSWERED,
    BAD_CERTIFICATE,
    NEVER_ARRIVED,
    NOBODY_LISTENS,
    WRONG_ANSWER,
    CallError,
    classify_error,
)

__all__ = ["ANSWERED", "BAD_CERTIFICATE", "NEVER_ARRIVED", "NOBODY_LISTENS", "WRONG_ANSWER", "CallError", "classify"]


def classify(error: str) -> CallError:
    return classify_error(error).call_error
