"""Translates the settings of a HelmRelease into the flags that make the real Helm act as helm-controller does."""

from hookrace.installers.flux.resource_specs import HelmAction

HelmVersion = tuple[int, ...]

_HAS_TAKE_OWNERSHIP = (3, 17)
_HAS_SERVER_SIDE_APPLY = (4, 0)


def uninstall_flags(action: HelmAction) -> list[str]:
    flags = {"--no-hooks": action.disable_hooks, "--cascade=foreground": action.deletion_propagation == "foreground"}
    return [flag for flag, is_set in flags.items() if is_set]


def write_flags(verb: str, action: HelmAction, version: HelmVersion, *, is_server_side: bool) -> list[str]:
    """Return the flags of an install, an upgrade or a rollback."""
    renders_chart, changes_a_release = verb != "rollback", verb != "install"
    has_server_side_apply = version >= _HAS_SERVER_SIDE_APPLY
    force_flag = "--force-replace" if has_server_side_apply else "--force"
    # Unless told otherwise, Helm reuses the last release's values if the new release has none.
    values_flag = "--reuse-values" if action.preserve_values else "--reset-values"
    flags = {
        f"--server-side={str(is_server_side).lower()}": has_server_side_apply,
        "--force-conflicts": has_server_side_apply and is_server_side,
        force_flag: changes_a_release and action.force and not is_server_side,
        "--take-ownership": renders_chart and not action.disable_take_ownership and version >= _HAS_TAKE_OWNERSHIP,
        "--disable-openapi-validation": renders_chart and action.disable_openapi_validation,
        "--cleanup-on-fail": changes_a_release and action.cleanup_on_fail,
        "--no-hooks": action.disable_hooks,
        values_flag: verb == "upgrade",
    }
    return [flag for flag, is_set in flags.items() if is_set]
