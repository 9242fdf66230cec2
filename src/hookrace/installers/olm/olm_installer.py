"""A stand-in for OLM, written from its source: it applies what OLM makes of a bundle."""

from collections.abc import Sequence

from hookrace.core.errors import NotInstallable
from hookrace.core.kube import dig
from hookrace.installers.apply_errors import Refusal
from hookrace.installers.apply_status import rejection_of
from hookrace.installers.direct.direct_installer import Direct
from hookrace.installers.installer import Tool
from hookrace.installers.kubectl.kubectl_installer import Forcing
from hookrace.manifests.manifest import Document


class Olm(Forcing):
    field_manager = "olm"
    flags = (*Forcing.flags, f"--field-manager={field_manager}")

    def install(self, timeout: float) -> None:
        for refusal in self._refusals:
            self._state.record(rejection_of(*refusal, by="OLM"))
        if self._refusals:
            raise NotInstallable(f"{self._refusals[0].error}. Correct the bundle and run it again.")
        super().install(timeout)

    def upgrade(self, earlier: Sequence[Tool], timeout: float) -> list[Refusal]:
        if refused := self._refusals or super().upgrade(earlier, timeout):
            return refused
        kept = {each.ref for each in self.batch.documents}
        dropped = [each for tool in earlier if isinstance(tool, Olm) for each in tool.removed if each.ref not in kept]
        for each in dropped:  # it goes with the earlier ClusterServiceVersion
            self._context.writer.delete(each.obj, timeout)
        return []

    def uninstall(self, timeout: float) -> None:
        """Its webhooks go first, those for conversion too."""
        for each in self.batch.documents:
            if dig(each.obj, "spec", "conversion", "webhook") and self._state.api.find(each.obj):
                self._state.api.patch(each.obj, {"spec": {"conversion": {"strategy": "None", "webhook": None}}})
        ordered = sorted(self.removed, key=lambda each: each not in self.configurations)
        Direct(self.batch, self._context).delete([each.obj for each in ordered], timeout)

    def why_kept(self, document: Document) -> str:
        return "OLM removes no CRD" if document.obj["kind"] == "CustomResourceDefinition" else ""

    @property
    def _refusals(self) -> list[Refusal]:
        return [Refusal(each, each.origin.refused) for each in self.batch.documents if each.origin.refused]
