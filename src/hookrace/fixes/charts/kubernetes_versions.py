"""The fields that a fix may add, and that older clusters reject."""

from typing import Any

# For each version that brought such a field, the newest version without it.
# Rendering appends ".0" to a version, which here falls into the build metadata.
LAST_VERSION_BEFORE = {"1.28": "1.27.99+hookrace", "1.30": "1.29.99+hookrace"}


def versions_needed_by(value: Any) -> list[str]:
    """Return, for each such field anywhere in the value, the first Kubernetes version that accepts it by default."""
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
