"""Old interface. Use hookrace.install.sharing and hookrace.manifests.renaming."""

from hookrace.core.kube import Object
from hookrace.install.model import Install
from hookrace.install.sharing import renamed_for_shared_cluster
from hookrace.manifests import renaming


class Renaming:
    def __init__(self, install: Install, prefix: str) -> None:
        self._renaming = renaming.Renaming.for_objects(prefix, install.objects, install.webhooks)

    def installable(self, install: Install) -> Install:
        return renamed_for_shared_cluster(install, self._renaming.prefix)

    def obj(self, original: Object) -> Object:
        return self._renaming.obj(original)
