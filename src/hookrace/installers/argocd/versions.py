"""Which version of Argo CD the input installs, and what older versions lack."""

import re
from collections.abc import Iterable
from enum import Enum

from hookrace.core.kube import Object, dig, labels_of, name_of

Version = tuple[int, int]

CONTROLLER_KINDS = ("StatefulSet", "Deployment")
_CONTROLLER = "application-controller"
_ARGO_CD_IMAGE = re.compile(r"(?:.*/)?argo-?cd(?::(?P<tag>[^@]+))?(?:@.*)?")
_MAJOR_AND_MINOR = re.compile(r"v?(\d{1,4})\.(\d{1,4})\b")


class Feature(Enum):
    """A behaviour of Argo CD. The value is the first version that has it, and what it is."""

    POST_DELETE_HOOKS = (2, 10), "PostDelete hooks"
    SKIP_DRY_RUN_FOR_AN_APPLICATION = (3, 1), "SkipDryRunOnMissingResource for a whole Application"
    PRE_DELETE_HOOKS = (3, 3), "PreDelete hooks"
    KEEP_OBJECTS_OF_AN_APPLICATION = (3, 4), "Prune=false and Delete=false for a whole Application"
    SERVER_SIDE_APPLY_WITHOUT_AUTH_RECONCILE = (3, 4), "server-side apply without `kubectl auth reconcile`"

    def __init__(self, since: Version, description: str) -> None:
        self.since = since
        self.description = description

    def exists_in(self, version: Version | None) -> bool:
        """An unknown version counts as the newest."""
        return version is None or version >= self.since


def installed_version(objects: Iterable[Object]) -> Version | None:
    """Return the version of the application controller among the objects, or the oldest if there are several."""
    versions = []
    for workload in objects:
        if workload["kind"] not in CONTROLLER_KINDS or _CONTROLLER not in name_of(workload):
            continue
        for container in dig(workload, "spec", "template", "spec", "containers", default=[]):
            if image := _ARGO_CD_IMAGE.fullmatch(str(dig(container, "image"))):
                # An image may have only a digest.
                text = image["tag"] or str(labels_of(workload).get("app.kubernetes.io/version"))
                if numbers := _MAJOR_AND_MINOR.match(text):
                    versions.append((int(numbers[1]), int(numbers[2])))
    return min(versions, default=None)


def format_version(version: Version) -> str:
    return f"{version[0]}.{version[1]}"
