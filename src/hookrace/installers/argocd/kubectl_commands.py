"""Chooses the kubectl commands with which Argo CD writes one object."""

from hookrace.core.kube import Object, dig
from hookrace.installers.argocd.policy import ApplicationPolicy
from hookrace.installers.argocd.sync_annotations import options_of
from hookrace.installers.argocd.versions import Feature
from hookrace.installers.kubectl.annotation_limit import is_too_large_for_client_side_apply

Command = tuple[str, ...]

_AUTH_RECONCILE = ("auth", "reconcile")
# Deleting one of these would delete other objects with it, so Argo CD only ever updates them.
_NEVER_RECREATED_KINDS = ("CustomResourceDefinition", "Namespace")


def commands_for(desired: Object, live: Object | None, policy: ApplicationPolicy, field_manager: str) -> list[Command]:
    """Return the commands in their order.

    Force and Replace also count on the live object. An Application cannot set Force, and an object cannot opt out of
    its Application's Replace.
    """
    flags = (f"--field-manager={field_manager}", "--validate=warn")
    own_options = [*options_of(desired), *(options_of(live) if live else ())]
    force = ("--force",) if "Force=true" in own_options else ()
    if "Replace=true" in (*own_options, *policy.sync_options):
        if live is None:
            return [("create", *flags)]
        return [("replace", *(() if desired["kind"] in _NEVER_RECREATED_KINDS else force), *flags)]
    is_server_side = _is_applied_server_side(desired, policy)
    apply = ("apply", *(("--server-side", "--force-conflicts") if is_server_side else force), *flags)
    if is_server_side and Feature.SERVER_SIDE_APPLY_WITHOUT_AUTH_RECONCILE.exists_in(policy.version):
        return [apply]
    # Argo CD reconciles every RBAC object. That changes the outcome only for a binding with a new roleRef, which is
    # immutable: the command recreates the binding.
    return [_AUTH_RECONCILE, apply] if live and _role_of(desired) != _role_of(live) else [apply]


def may_recreate(commands: list[Command]) -> bool:
    """Return True if the commands may delete the object and create it again, which no dry run can simulate."""
    return any(command == _AUTH_RECONCILE or "--force" in command for command in commands)


def _is_applied_server_side(desired: Object, policy: ApplicationPolicy) -> bool:
    # If the input has no Application, assume that the user's Application sets ServerSideApply=true for objects that are
    # too large for a client-side apply.
    if policy.is_assumed and is_too_large_for_client_side_apply(desired):
        return True
    own_options = options_of(desired)
    return "ServerSideApply=false" not in own_options and "ServerSideApply=true" in (*own_options, *policy.sync_options)


def _role_of(obj: Object) -> tuple[str, str] | None:
    if obj["apiVersion"] != "rbac.authorization.k8s.io/v1":
        return None
    return dig(obj, "roleRef", "kind"), dig(obj, "roleRef", "name")
