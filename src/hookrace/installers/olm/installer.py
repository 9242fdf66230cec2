"""Simulates OLM v0, following its source code, by applying the objects that OLM would generate from a bundle."""

from collections.abc import Sequence

from hookrace.core.errors import NotInstallable
from hookrace.core.kube import dig
from hookrace.installers.apply_errors import ApplyError
from hookrace.installers.apply_status import rejection_of
from hookrace.installers.base import Installer, is_configuration
from hookrace.installers.direct.installer import DirectInstaller
from hookrace.installers.kubectl.installer import KubectlInstaller
from hookrace.installers.kubectl.kubectl_runner import CONTROLLER_APPLY_FLAGS
from hookrace.installers.olm.crd_upgrade import CrdUpgradeCheck
from hookrace.installers.steps import Steps
from hookrace.manifests.manifest import Document


class OlmInstaller(KubectlInstaller):
    """Installs a bundle. An upgrade deletes the objects that only the earlier version had."""

    field_manager = "olm"
    apply_flags = (*CONTROLLER_APPLY_FLAGS, f"--field-manager={field_manager}")

    def install(self, timeout: float) -> Steps[None]:
        errors = self._bundle_errors()
        for error in errors:
            self._context.recorder.add(rejection_of(error.document, error.message, by="OLM"))
        if errors:
            raise NotInstallable(f"{errors[0].message}. Correct the bundle and run hookrace again.")
        yield from super().install(timeout)

    def upgrade(self, earlier: Sequence[Installer], timeout: float) -> list[ApplyError]:
        errors = self._bundle_errors() or self._crd_upgrade_errors() or super().upgrade(earlier, timeout)
        if not errors:
            for installer in earlier:
                if isinstance(installer, OlmInstaller):
                    self._delete_obsolete_objects(installer.removed_documents, timeout)
        return errors

    def uninstall(self, timeout: float) -> None:
        """Remove the conversion webhooks and the webhook configurations first, and then the rest."""
        api = self._context.connection.api
        for document in self.batch.documents:
            if dig(document.obj, "spec", "conversion", "webhook") and api.find(document.obj):
                api.patch(document.obj, {"spec": {"conversion": {"strategy": "None", "webhook": None}}})
        configurations_first = sorted(self.removed_documents, key=lambda document: not is_configuration(document))
        DirectInstaller(self.batch, self._context).delete([document.obj for document in configurations_first], timeout)

    def kept_reason(self, document: Document) -> str:
        kept_kinds = {"CustomResourceDefinition": "CRDs", "Namespace": "namespaces"}
        return f"OLM does not delete {kept_kinds[document.ref.kind]}" if document.ref.kind in kept_kinds else ""

    def _bundle_errors(self) -> list[ApplyError]:
        """Return the reasons for which OLM would fail the ClusterServiceVersion before it creates anything."""
        refused = [document for document in self.batch.documents if document.origin.tool_rejection_reason]
        return [ApplyError.parse(document, document.origin.tool_rejection_reason) for document in refused]

    def _crd_upgrade_errors(self) -> list[ApplyError]:
        check = CrdUpgradeCheck(self._context)
        crds = [document for document in self.batch.documents if document.ref.kind == "CustomResourceDefinition"]
        return [ApplyError.parse(crd, reason) for crd in crds if (reason := check.refusal(crd))]

    def _delete_obsolete_objects(self, earlier_documents: Sequence[Document], timeout: float) -> None:
        kept = {document.ref for document in self.batch.documents}
        for document in earlier_documents:
            if document.ref not in kept:
                self._context.writer.delete(document.obj, timeout)
