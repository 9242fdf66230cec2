"""The names of images in manifests, and the name that the workflow gives an image that it builds."""

import re

from hookrace.install.plan.image_matching import KO_PREFIX

_TAG = "hookrace"
_PATH_PART = r"[a-z0-9]+(?:(?:\.|__?|-+)[a-z0-9]+)*"
_REPOSITORY = re.compile(rf"(?:[a-z0-9][a-z0-9.-]*:\d+/)?{_PATH_PART}(?:/{_PATH_PART})*")
_KUBEBUILDER_PLACEHOLDER = "controller"


def short_name(image: str) -> str:
    """Return "gate" for registry.example.com/team/gate:1."""
    return _without_version(image).rpartition("/")[2].lower()


def owner_of(image: str) -> str:
    """Return "team" for registry.example.com/team/gate:1, and "" for gate:1."""
    return _without_version(image).rpartition("/")[0].rpartition("/")[2].lower()


def is_placeholder(image: str) -> bool:
    """Return True if no registry can have this image, so that the project's own tooling must replace the name."""
    repository = _without_version(image)
    return repository == _KUBEBUILDER_PLACEHOLDER or not _REPOSITORY.fullmatch(repository)


def name_for_built_image(image: str) -> str:
    """Keep the repository, because --image replaces the images of the same repository."""
    repository = (
        image.lower().replace(KO_PREFIX, "ko.local/") if image.startswith(KO_PREFIX) else _without_version(image)
    )
    return f"{repository if _REPOSITORY.fullmatch(repository) else 'webhook-server'}:{_TAG}"


def _without_version(image: str) -> str:
    return re.sub(r":[^/]*$", "", image.partition("@")[0])
