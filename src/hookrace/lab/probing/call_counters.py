"""Reads from the API server's metrics how often it has called each webhook."""

import re
from collections import Counter
from typing import NamedTuple

from hookrace.cluster.api import Api
from hookrace.manifests.manifest import conversion_key

# These have no ^, because Python searches much faster for a pattern that begins with a literal.
_ADMISSION_CALLS = re.compile(
    r'apiserver_admission_webhook_admission_duration_seconds_count\{name="([^"]+)".*type="(\w+)"\} (\S+)'
)
_CONVERSION_CALLS = re.compile(r"apiserver_crd_conversion_webhook_duration_seconds_count\{(.*)\} (\S+)")
_METRIC_LABEL = re.compile(r'(\w+)="([^"]*)"')


class CounterName(NamedTuple):
    """Identifies a webhook in the API server's metrics. A mutating and a validating webhook may share a name."""

    webhook: str
    mutating: bool


def read_call_counts(api: Api) -> Counter[CounterName]:
    """Return the number of calls to each admission webhook, and of successful calls to each conversion webhook."""
    metrics = api.request("GET", "/metrics").body.decode()
    counts: Counter[CounterName] = Counter()
    for name, step, count in _ADMISSION_CALLS.findall(metrics):
        counts[CounterName(name, mutating=step == "admit")] += int(float(count))
    for label_text, count in _CONVERSION_CALLS.findall(metrics):
        labels = dict(_METRIC_LABEL.findall(label_text))
        if labels["from_version"] != labels["to_version"] and labels["succeeded"] == "true":
            counts[CounterName(conversion_key(labels["crd_name"]), mutating=False)] += int(float(count))
    return counts
