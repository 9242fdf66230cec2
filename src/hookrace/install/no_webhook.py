"""Refuses an input that defines no webhook, and says what is probably missing from it."""

from collections.abc import Sequence

from hookrace.core.errors import InputError
from hookrace.core.kube import CONFIGURATION_KINDS, describe, dig
from hookrace.installers.reading.reader import DUMP_COMMAND
from hookrace.manifests.manifest import Document, Manifest
from hookrace.manifests.rbac import roles_that_write_configurations
from hookrace.manifests.reading.text_input import STDIN


def require_a_webhook(manifest: Manifest, paths: Sequence[str]) -> None:
    """Raise InputError unless the manifest, which was read from `paths`, has an admission or conversion webhook."""
    if not manifest.every_webhook:
        raise InputError("\n".join([explain_no_webhook(manifest, paths), *manifest.notes]))


def explain_no_webhook(manifest: Manifest, paths: Sequence[str]) -> str:
    names = ", ".join(STDIN if path == "-" else path for path in paths) or "the input"
    if not manifest.documents:
        return (
            f"{names}: no Kubernetes objects were found, so there is no webhook to test. If a command generated this "
            "input, check that the command succeeded."
        )
    if sign := _sign_of_runtime_registration(manifest):
        document, clue = sign
        return (
            f"{document.file}:{document.line}: no webhook is defined, but {describe(document.obj)} {clue}, so this "
            "install probably registers its webhooks at run time. Run its real image, with --pull or --image. Or "
            f"export the webhook configurations from a cluster where it runs, and pass them too:\n  {DUMP_COMMAND} > "
            f"webhooks.yaml\n  hookrace check {' '.join(paths)} --registered webhooks.yaml"
        )
    return (
        f"{names}: no webhook among {len(manifest.documents)} object(s). Include the file with the "
        "MutatingWebhookConfiguration or ValidatingWebhookConfiguration, or set the chart value that enables the "
        "webhook. To check only an upgrade of CRDs, pass their earlier version with --from."
    )


def _sign_of_runtime_registration(manifest: Manifest) -> tuple[Document, str] | None:
    """Return the object that best suggests that a server registers webhooks at run time, and the reason."""
    if configurations := manifest.of_kind(*CONFIGURATION_KINDS):
        return configurations[0], "is empty"
    if roles := roles_that_write_configurations(manifest):
        return roles[0], "may write webhook configurations"
    for binding in manifest.of_kind("ClusterRoleBinding"):
        if dig(binding.obj, "roleRef", "name") == "cluster-admin":
            return binding, "grants cluster-admin"
    return None
