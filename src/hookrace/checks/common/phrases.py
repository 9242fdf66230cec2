"""Phrases that the summaries and the advice of several rules share."""

import re
from collections.abc import Iterable, Sequence

from hookrace.manifests.manifest import Webhook

READ_THE_LOGS = "Look for the cause in the pod logs and the events that hookrace saved with the report."
CORRECT_THE_ERROR = "Fix the cause that the error message describes."
NO_FIX_NEEDED = "No fix is needed."
TEST_THE_REAL_SERVER = "Pass --pull or --image to test the real webhook server instead of a stand-in."
ONLY_ON_AKS = "This affects only AKS clusters. Pass --platform aks to report it as a warning."
NO_LONGER_REGISTERED = (
    "the webhook is no longer registered, so every request is admitted unchecked. The old pod may have deleted the "
    "webhook configuration as it shut down."
)
KEEP_WEBHOOK_REGISTERED = (
    "Do not delete the webhook configuration when a pod shuts down. Alternatively, make the server watch the "
    "configuration and recreate it."
)

_MAX_NAMES = 4
_PREAMBLE_AND_URL = re.compile(r'^.*?Post "[^"]*": |^.*?failed to call webhook: |^Internal error occurred: ')


def join_names(names: Iterable[str]) -> str:
    """Return the first few distinct names, and how many more there are."""
    distinct = list(dict.fromkeys(names))
    text = ", ".join(distinct[:_MAX_NAMES])
    return f"{text} and {len(distinct) - _MAX_NAMES} more" if len(distinct) > _MAX_NAMES else text


def name_webhooks(webhooks: Sequence[Webhook]) -> str:
    """Return "this webhook" or "each of A, B", for advice that applies to all the given webhooks."""
    if len(webhooks) == 1:
        return "this webhook"
    names = list(dict.fromkeys(webhook.name for webhook in webhooks))
    return f"each webhook named {names[0]}" if len(names) == 1 else f"each of {', '.join(names)}"


def quote_call_error(error: str) -> str:
    """Return the API server's error as a sentence for the user, without its preamble and the URL."""
    return _PREAMBLE_AND_URL.sub("", error).removesuffix(".") + "."
