"""Knows which of the fields that a fix may add are rejected by older Kubernetes versions."""

from typing import Any

# Maps each Kubernetes version that introduced such a field to the last version without the field. The renderer appends
# ".0" to a version, and the "+hookrace" suffix turns that into harmless semver build metadata.
LAST_VERSION_BEFORE = {"1.28": "1.27.99+hookrace", "1.30": "1.29.99+hookrace"}


def versions_needed_by(value: Any) -> list[str]:
    """Return the minimum Kubernetes version for each matchConditions or preStop.sleep field anywhere in the value."""
    if isinstance(value, list):
        return [version for item in value for version in versions_needed_by(item)]
    if not isinstance(value, dict):
        return []
    versions = []
    if value.get("matchConditions"):
        versions.append("1.28")
    if isinstance(value.get("preStop"), dict) and "sleep" in value["preStop"]:
        versions.append("1.30")
    return versions + versions_needed_by(list(value.values()))
