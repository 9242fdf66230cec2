"""OLD interface."""

from hookrace.manifests.manifest import Manifest


class Draft:
    def __init__(self, manifest: Manifest, _real: object) -> None:
        self.manifest, self.substitutions = manifest.copy(), list[str]()
