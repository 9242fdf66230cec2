"""Which of a subject's images really run: those of --image, or with --pull all."""

from collections.abc import Sequence

from hookrace.core import progress
from hookrace.install import image_pulls, user_images
from hookrace.install.arguments import Arguments
from hookrace.install.plan.image_matching import images_in, match_images
from hookrace.installers.releases import Input
from hookrace.manifests.manifest import Manifest


class RealImages:
    """Each is looked up once. A mapping leads from an image as the manifest writes it to its name on the node."""

    def __init__(self, arguments: Arguments, releases: Sequence[Input]) -> None:
        self._pull, self._has_earlier = arguments.pull, any(each.earlier for each in arguments.inputs)
        self._for_all, self._releases = arguments.common.images, releases
        named = dict.fromkeys([*self._for_all, *(name for each in releases for name in each.images)])
        self._given = {name: user_images.find(name) for name in named}
        self._pulled: dict[str, user_images.RealImage] = {}
        self.notes: list[str] = []

    def of(self, manifest: Manifest) -> dict[str, str]:
        matched = self._matched(manifest, self._for_all)
        for given in dict.fromkeys(each.images for each in self._releases if each.images != self._for_all):
            names = [each.name for each in self._releases if each.images == given]
            matched |= self._matched(manifest.of_releases(*names), given)
        return self._with_pulled(manifest, matched)

    def of_an_earlier(self, manifest: Manifest, later: dict[str, str]) -> dict[str, str]:
        """Another tag of an image is another program, so only the very same will do."""
        return self._with_pulled(manifest, later | {each.name: each.name for each in self._given.values()})

    def to_load(self, real: dict[str, str]) -> list[user_images.RealImage]:
        return [*self._given.values(), *(each for each in self._pulled.values() if each.name in real.values())]

    def _matched(self, manifest: Manifest, given: Sequence[str]) -> dict[str, str]:
        names, written = [self._given[each].name for each in given], set(images_in(manifest))
        if self._has_earlier and written.intersection(names):  # the others are then the earlier release's
            names = [each for each in names if each in written]
        return dict(match_images(manifest, names)) if names else {}

    def _with_pulled(self, manifest: Manifest, real: dict[str, str]) -> dict[str, str]:
        if not self._pull:
            return real
        wanted = {name: each for name, each in images_in(manifest).items() if name not in real}
        if not self._pulled and (privileged := "; ".join(image_pulls.reach_into_the_node(manifest.documents))):
            self.notes = [f"These run with access to the node: {privileged}."]
            progress.say(self.notes[0])
        self._pulled |= image_pulls.pull({name: each for name, each in wanted.items() if name not in self._pulled})
        return real | {name: self._pulled[name].name for name in wanted}
