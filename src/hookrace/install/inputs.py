"""Everything that was read from disk, rendered or pulled for an install. An `Install` is computed from this alone."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from hookrace.core.config import Config
from hookrace.core.kube import Object
from hookrace.install.real_images import RealImages
from hookrace.install.temporary_folders import TemporaryFolders
from hookrace.installers.gitops.left_out import LeftOutRelease
from hookrace.installers.gitops.tree_facts import TreeFacts
from hookrace.installers.reading.rendered_release import RenderedRelease
from hookrace.installers.release_spec import ReleaseSpec
from hookrace.manifests.manifest import Manifest

NO_MANIFEST = Manifest([], [])


@dataclass(frozen=True)
class InstallInputs:
    """The inputs of one install. The defaults suit objects that a scenario builds in code, which have no file."""

    config: Config = field(default_factory=Config)
    paths: Sequence[str] = ()  # as the user gave them
    releases: Sequence[RenderedRelease] = (RenderedRelease(ReleaseSpec(), NO_MANIFEST),)
    left_out: Sequence[LeftOutRelease] = ()
    tree: TreeFacts | None = None  # None if no path declares releases for a GitOps controller
    probe_files: Manifest = NO_MANIFEST  # the objects of --probe
    test_app_files: Manifest = NO_MANIFEST  # the objects of --workload
    images: RealImages = field(default_factory=RealImages)
    notes: Sequence[str] = ()
    stdin: bytes = field(default=b"", repr=False)  # kept, because standard input can be read only once
    is_earlier_version: bool = False  # True if some of the releases are at the earlier version that --from names
    patches: Sequence[Object] = ()  # the patches of suggested fixes that are being tested
    # The webhook configurations and Services that the real servers created. None until the servers have run.
    registered_objects: Sequence[Object] | None = None
    temporary_folders: TemporaryFolders | None = None  # keeps pulled charts and git checkouts on disk

    @property
    def is_dry_run_of_gitops_tree(self) -> bool:
        """Such a dry run shows what was read and what was left out, even if no webhook is among the releases."""
        return self.config.dry_run and self.tree is not None

    @property
    def is_dry_run_with_real_images(self) -> bool:
        """Such a dry run cannot know the webhooks that the images would register."""
        return self.config.dry_run and bool(self.images.node_names)
