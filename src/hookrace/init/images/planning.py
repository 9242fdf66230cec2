"""Decides which images the workflow builds for each profile of the settings."""

import os
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from hookrace.core.config import Config, load_check_configs
from hookrace.core.errors import InputError
from hookrace.init.images.builds import Build
from hookrace.init.images.image_names import is_placeholder, name_for_built_image
from hookrace.init.images.matching import BuildFinder, NoBuild, ServerImage
from hookrace.init.images.repository_files import RepositoryFiles
from hookrace.install.joining import join_releases
from hookrace.install.plan import images_in, match_images
from hookrace.install.plan.image_matching import KO_PREFIX
from hookrace.install.plan.server_builder import serving_ports_as_written
from hookrace.install.release_reading import read_releases
from hookrace.install.release_specs import release_specs
from hookrace.manifests.manifest import Manifest


@dataclass
class CheckJob:
    """One job of the workflow. The input `image` applies to every profile, so other images need another job."""

    builds: dict[str, Build] = field(default_factory=dict)  # by the name of the built image
    profiles: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class _Profile:
    name: str
    manifest: Manifest
    builds: Mapping[str, Build]  # by the image's name in the manifest


@dataclass(frozen=True)
class ImagePlan:
    jobs: Sequence[CheckJob]
    messages: Sequence[str]  # what the user must know about the choice


def plan_images(root: Path) -> ImagePlan:
    """Read the settings of the current folder, and find the build of each webhook server's image."""
    try:
        configs = load_check_configs()
    except InputError:
        return ImagePlan([CheckJob()], ["The settings cannot be read, so the workflow pulls every image."])
    finder = BuildFinder(RepositoryFiles(root))
    jobs: list[CheckJob] = []
    messages: list[str] = []
    for config in configs:
        profile = _read_profile(config, root, finder, messages)
        job = next((job for job in jobs if _gives_the_right_images(job.builds, profile)), None)
        if job is None:
            jobs.append(job := CheckJob(_by_built_name(profile.builds)))
        job.profiles.append(profile.name)
    built = [
        f"The workflow builds {name} from {build.description}." for job in jobs for name, build in job.builds.items()
    ]
    return ImagePlan(jobs, list(dict.fromkeys([*built, *messages])))


def _read_profile(config: Config, root: Path, finder: BuildFinder, messages: list[str]) -> _Profile:
    subject = f"the profile {config.profile_name}" if config.profile_name else "the install"
    try:
        # The settings are a file of the repository, so the programs and the node image that they name must not run.
        specs = release_specs(replace(config, helm_bin=None, kind_image=None))
        current_only = [replace(spec, earlier_paths=()) for spec in specs]
        manifest = join_releases(read_releases(current_only, b"", config.skip_release).current)
    except InputError:
        messages.append(f"The workflow pulls every image of {subject}, because hookrace cannot read it yet.")
        return _Profile(config.profile_name, Manifest([], []), {})
    images = list(_images_to_build(manifest, os.path.relpath(specs[0].paths[-1], root)))
    if not images:
        messages.append(f"The workflow pulls every image of {subject}, because no workload in it serves a webhook.")
    builds = {}
    for image in images:
        try:
            builds[image.name] = finder.build_of(image)
        except NoBuild as reason:
            messages.append(_describe_pulled(image.name, str(reason)))
    profile = _Profile(config.profile_name, manifest, builds)
    if _gives_the_right_images(_by_built_name(builds), profile):
        return profile
    messages += [_describe_pulled(name, "`image` cannot tell its container from another one") for name in builds]
    return replace(profile, builds={})


def _images_to_build(manifest: Manifest, path: str) -> Iterator[ServerImage]:
    """Yield the images of the webhook servers, and every ko:// image, because such an image cannot be pulled."""
    containers = {port.container.get("image"): port.container for port in serving_ports_as_written(manifest)}
    for name in images_in(manifest):
        if isinstance(name, str) and (name in containers or name.startswith(KO_PREFIX)):
            command = containers.get(name, {}).get("command") or [""]
            yield ServerImage(name, str(command[0]), path, is_only_server=len(containers) == 1)


def _by_built_name(builds: Mapping[str, Build]) -> dict[str, Build]:
    return {name_for_built_image(name): build for name, build in builds.items()}


def _gives_the_right_images(built: Mapping[str, Build], profile: _Profile) -> bool:
    """Return True if --image, with these built images, replaces each of the profile's servers as it should."""
    if not built or not profile.builds:
        return not built and not profile.builds
    try:
        matched = match_images(profile.manifest, list(built))
    except InputError:
        return False
    return {name: built[built_name] for name, built_name in matched.items()} == profile.builds


def _describe_pulled(image: str, reason: str) -> str:
    text = f"The workflow pulls {image}, because hookrace cannot tell how to build it: {reason}."
    if is_placeholder(image):
        return f"{text} That name is a placeholder, so the workflow fails until you add a build step and `image`."
    return f"{text} To test a pull request's own code, add a build step and `image`."
