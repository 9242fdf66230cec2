"""The reconciliation settings of a Kustomization, of a HelmRelease, and of an object's annotations and labels."""

from dataclasses import dataclass, field

from hookrace.core.kube import Object, annotations_of, labels_of
from hookrace.installers.flux.resource_specs import HelmAction
from hookrace.installers.gitops.sync_policy import SyncPolicy


@dataclass(frozen=True)
class KustomizationPolicy(SyncPolicy):
    """The settings of a Kustomization."""

    force: bool = False  # recreate an object if one of its immutable fields changes
    deletes_objects: bool | None = None  # whether deleting the Kustomization deletes its objects. None: as `prunes`


@dataclass(frozen=True)
class HelmReleasePolicy(SyncPolicy):
    """The settings of a HelmRelease. The defaults are helm-controller's."""

    corrects_drift: bool = False
    install: HelmAction = field(default_factory=HelmAction)
    upgrade: HelmAction = field(default_factory=HelmAction)
    rollback: HelmAction = field(default_factory=HelmAction)
    uninstall: HelmAction = field(default_factory=HelmAction)

    def action(self, verb: str) -> HelmAction:
        """Return the settings of the Helm command `verb`."""
        actions = {"install": self.install, "upgrade": self.upgrade, "rollback": self.rollback}
        return actions.get(verb, self.uninstall)


def flux_setting_of(obj: Object, name: str, controller: str = "kustomize") -> str:
    """Return, in lower case, the value of the annotation or label `CONTROLLER.toolkit.fluxcd.io/NAME`."""
    settings = labels_of(obj) | annotations_of(obj)
    return str(settings.get(f"{controller}.toolkit.fluxcd.io/{name}", "")).lower()
