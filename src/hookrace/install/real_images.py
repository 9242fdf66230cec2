"""Decides which containers run their real image instead of a stand-in: those named by --image, or all with --pull."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

from hookrace.core import progress
from hookrace.core.config import Config
from hookrace.core.errors import InputError
from hookrace.install import image_pulls
from hookrace.install.plan import images_in, match_images
from hookrace.install.user_images import RealImage, find_image
from hookrace.installers.release_spec import ReleaseSpec
from hookrace.machine.engine import normalize_image_ref
from hookrace.manifests.manifest import Manifest


@dataclass(frozen=True)
class RealImages:
    """The images that have been found or pulled so far, and which image in the manifest each one replaces."""

    may_pull: bool = False  # True with --pull
    for_all_releases: tuple[str, ...] = ()  # the --image values that are not specific to one [[release]] table
    includes_earlier_version: bool = False  # True with --from: some --image values may belong to the earlier version
    given_images: Mapping[str, RealImage] = field(default_factory=dict)  # by the value of --image
    pulled_images: Mapping[str, RealImage] = field(default_factory=dict)  # by the name in the manifest
    node_names: Mapping[str, str] = field(default_factory=dict)  # image name in the manifest -> name on the node
    notes: Sequence[str] = ()
    notes_on_upgrade: Sequence[str] = ()  # only for an earlier version: where it does not run its own programs
    is_dry_run: bool = False  # True if only the images' names are needed, so nothing is pulled

    @property
    def to_load(self) -> list[RealImage]:
        """The images that the nodes must load."""
        in_use = set(self.node_names.values())
        return [*self.given_images.values(), *(image for image in self.pulled_images.values() if image.name in in_use)]


def find_given_images(config: Config, releases: Sequence[ReleaseSpec], *, includes_earlier_version: bool) -> RealImages:
    """Look up each --image value, either in the container engine or in the archive file that the value names."""
    names = dict.fromkeys([*config.image, *(name for release in releases for name in release.images)])
    find = _image_by_its_name if config.dry_run else find_image
    given = {name: find(name) for name in names}
    return RealImages(config.pull, config.image, includes_earlier_version, given, is_dry_run=config.dry_run)


def _image_by_its_name(given: str) -> RealImage:
    """Do not ask the container engine, because a dry run may come before the image is built."""
    return find_image(given) if Path(given).is_file() else RealImage(normalize_image_ref(given), None)


def images_for(manifest: Manifest, releases: Sequence[ReleaseSpec], known: RealImages) -> RealImages:
    """Match the --image values to the manifest's containers. With --pull, also pull every image that is left."""
    node_names = _match(manifest, known.for_all_releases, known)
    for given in dict.fromkeys(release.images for release in releases):
        if given != known.for_all_releases:
            release_names = [release.name for release in releases if release.images == given]
            node_names |= _match(manifest.of_releases(*release_names), given, known)
    in_manifest = images_in(manifest)
    notes = [
        f"No container of the input has the image {name}. It runs only in pods that a program creates."
        for name in node_names
        if name not in in_manifest and not known.includes_earlier_version
    ]
    all_notes = list(dict.fromkeys([*known.notes, *notes]))
    return _pull_remaining_images(manifest, replace(known, node_names=node_names, notes=all_notes))


def images_for_earlier_version(manifest: Manifest, known: RealImages) -> RealImages:
    """Like `images_for`, but for an earlier version.

    Only exact names match, because an image with a different tag is a different version of the program.
    """
    exact_names = {image.name: image.name for image in known.given_images.values()}
    images = replace(known, node_names={**known.node_names, **exact_names})
    # Where a project builds its image in CI, the manifests at a release tag often name only a placeholder.
    optional = _earlier_images_of_given_images(manifest, known)
    images = _pull_remaining_images(manifest, images, optional)
    return replace(images, notes_on_upgrade=list(_notes_on_upgrade(manifest, images)))


def _notes_on_upgrade(earlier: Manifest, images: RealImages) -> Iterator[str]:
    given_names = {image.name for image in images.given_images.values()}
    for name in images_in(earlier):
        node_name = images.node_names.get(name)
        if node_name is None and images.may_pull:
            yield f"The earlier version's image {name} cannot be pulled, so a stand-in runs in its place."
        elif node_name in given_names and node_name != name:
            yield (
                f"The earlier version also names the image {name}, so it also runs {node_name}. The upgrade tests the "
                "change of the manifests, and not of the program."
            )


def _earlier_images_of_given_images(earlier: Manifest, known: RealImages) -> set[str]:
    """Return the images of an earlier version that the --image values would replace if it were the current version."""
    images: set[str] = set()
    for given in known.given_images.values():
        with suppress(InputError):  # The earlier version has no container for this image.
            images.update(match_images(earlier, [given.name]))
    return images


def _match(manifest: Manifest, given: Sequence[str], known: RealImages) -> dict[str, str]:
    names = [known.given_images[value].name for value in given]
    in_manifest = set(images_in(manifest))
    # If some names match the manifest exactly, assume that the remaining names belong to the earlier version.
    if known.includes_earlier_version and in_manifest.intersection(names):
        # A program may also create pods from such an image, so each keeps its own name.
        exact = [name for name in names if name in in_manifest]
        return {name: name for name in names} | match_images(manifest, exact)
    return dict(match_images(manifest, names)) if names else {}


def _pull_remaining_images(manifest: Manifest, images: RealImages, optional: Collection[str] = ()) -> RealImages:
    """Pull each image that has no replacement. An `optional` image that is not available gets a stand-in."""
    if not images.may_pull:
        return images
    notes = images.notes
    if not images.pulled_images and (privileged := image_pulls.privileged_workloads(manifest.documents)):
        notes = [*notes, f"These workloads run with privileged access to the node: {'; '.join(privileged)}."]
        progress.say(notes[-1])
    needed = {name: workload for name, workload in images_in(manifest).items() if name not in images.node_names}
    if images.is_dry_run:
        return replace(images, node_names={**images.node_names, **{name: name for name in needed}}, notes=notes)
    missing = {name: workload for name, workload in needed.items() if name not in images.pulled_images}
    pulled = {**images.pulled_images, **image_pulls.pull_images(missing, optional)}
    node_names = {**images.node_names, **{name: pulled[name].name for name in needed if name in pulled}}
    return replace(images, pulled_images=pulled, node_names=node_names, notes=notes)
