"""`hookrace check --dry-run`, which plans a check and judges its input, but starts no cluster."""

from collections import defaultdict

from hookrace.checks.framework.problems import workload_title
from hookrace.checks.loaded_check import LoadedCheck
from hookrace.checks.situation_variants import plan_variants
from hookrace.cluster.settings import ClusterSettings
from hookrace.core.plural import count
from hookrace.core.result import DRY_RUN_SKIP_REASON, DryRun, Outcome
from hookrace.install.model import Install
from hookrace.install.no_webhook import explain_no_webhook
from hookrace.install.plan import Server
from hookrace.installers.reading.rendered_release import RenderedRelease
from hookrace.installers.temporary_files import is_temporary
from hookrace.runner.variant_run import skipped_outcome


def planned_outcomes(check: LoadedCheck, settings: ClusterSettings) -> list[Outcome]:
    """Return a skipped outcome for each run of a situation. One that a real check skips too has its own reason."""
    awaits_its_webhooks = check.subject.install.inputs.is_dry_run_with_real_images and check.subject.lacks("webhook")
    return [
        skipped_outcome(variant, settings, (not awaits_its_webhooks and variant.skip_reason) or DRY_RUN_SKIP_REASON)
        for variant in plan_variants(check.subject, check.selection.situations)
    ]


def describe_plan(install: Install) -> DryRun:
    """Return a line for each release, and a line for the webhooks of each server."""
    servers = {key: server for server in install.servers for key in server.webhook_keys}
    webhooks_by_server: dict[str, list[str]] = defaultdict(list)
    for webhook in install.webhooks:
        policy = "" if webhook.is_conversion else f" ({webhook.failure_policy})"
        webhooks_by_server[_describe_server(servers.get(webhook.key))].append(f"{webhook.name}{policy}")
    webhooks = [f"{server}: {', '.join(names)}" for server, names in webhooks_by_server.items()]
    if install.inputs.images.node_names:
        webhooks.append("A check also tests any webhook that the real images register when they run.")
    elif not install.inputs.releases:
        webhooks.append("None, because every release is left out.")
    elif not webhooks:
        webhooks.append(f"None. {explain_no_webhook(install.manifest, install.inputs.paths)}")
    return DryRun(releases=[_describe_release(release) for release in install.inputs.releases], webhooks=webhooks)


def _describe_release(release: RenderedRelease) -> str:
    spec, manifest = release
    tools = dict.fromkeys(document.origin.deploy_tool.display_name for document in manifest.documents)
    name = f"{spec.name}: " if spec.name else ""
    paths = ["a generated artifact" if is_temporary(path) else path for path in (*spec.paths, *spec.later_parts)]
    return (
        f"{name}{' '.join(paths)}, with {count(len(manifest.documents), 'object')} and "
        f"{count(len(manifest.every_webhook), 'webhook')}, by {' and '.join(filter(None, tools)) or 'kubectl'}"
    )


def _describe_server(server: Server | None) -> str:
    if server is None:
        return "No server"
    if server.replaces_external_server:
        return "A stand-in for a server outside the install"
    return f"{workload_title(server.ref)}, {'its real image' if server.runs_real_image else 'a stand-in'}"
