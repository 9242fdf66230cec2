"""Phrases that the summaries and the advice of several rules share."""

import re
from collections.abc import Iterable, Sequence

from hookrace.manifests.manifest import Webhook

READ_THE_LOGS = "Read the saved logs and events."
CORRECT_THE_ERROR = "Correct what the error names."
NO_FIX_NEEDED = "None is needed."
TEST_THE_REAL_SERVER = "Pass --pull or --image to test the real server."
ONLY_ON_AKS = "It matters only on AKS, and is a warning with --platform aks."
NO_LONGER_REGISTERED = (
    "its webhook is no longer registered, so every request passes unchecked. A pod that stops may remove it."
)
KEEP_IT_REGISTERED = (
    "Have a pod that stops leave the configuration alone, or have the server watch it and write it back."
)

_MOST_NAMES = 4
_PREAMBLE_AND_URL = re.compile(r'^.*?Post "[^"]*": |^.*?failed to call webhook: |^Internal error occurred: ')


def join_names(names: Iterable[str]) -> str:
    """Return the first few distinct names, and how many more there are."""
    distinct = list(dict.fromkeys(names))
    text = ", ".join(distinct[:_MOST_NAMES])
    return f"{text} and {len(distinct) - _MOST_NAMES} more" if len(distinct) > _MOST_NAMES else text


def name_webhooks(webhooks: Sequence[Webhook]) -> str:
    """Return how advice refers to the webhooks that must all follow it."""
    if len(webhooks) == 1:
        return "this webhook"
    return f"each of {', '.join(dict.fromkeys(webhook.name for webhook in webhooks))}"


def quote_call_error(error: str) -> str:
    """Return the API server's error as a sentence for the user, without its preamble and the URL."""
    return _PREAMBLE_AND_URL.sub("", error).removesuffix(".") + "."
