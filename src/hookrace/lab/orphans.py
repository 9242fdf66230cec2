"""Finds the webhooks that are still registered and have no server."""

from collections.abc import Mapping

from hookrace.cluster.api import Refused
from hookrace.core import events
from hookrace.core.kube import CONFIGURATION_KINDS, Object, ObjectRef, describe, name_of, reference
from hookrace.lab.deployed import Deployed
from hookrace.lab.parts import Parts
from hookrace.manifests.manifest import Document, conversion_key, converted_versions, service_of


def look_for_orphans(parts: Parts, deployed: Deployed, why_left: Mapping[ObjectRef, str]) -> list[Document]:
    """Among the documents that were left for these reasons. Each that is found goes on the timeline."""
    state, found = parts.state, []
    for document in deployed.install.documents:
        is_configuration = document.obj["kind"] in CONFIGURATION_KINDS
        is_caller = is_configuration or document.obj["kind"] == "CustomResourceDefinition"
        if not (is_caller and document.ref in why_left and (live := state.api.find(document.obj))):
            continue
        errors = _of_admission(parts, deployed, live) if is_configuration else _of_conversion(parts, deployed, live)
        if errors := {name: each for name, each in errors.items() if each}:
            error = next(iter(errors.values()))
            policies = [each["failurePolicy"] for each in live.get("webhooks", []) if each["name"] in errors]
            orphaned = events.Orphaned(
                lane="configuration",
                text=f"{describe(live)} is left with no server: {error}",
                bad=True,
                file=document.file,
                line=document.line,
                webhooks=list(errors),
                why=why_left[document.ref],
                is_registered=document.is_registered,
                error=error,
                blocks=set(policies) != {"Ignore"},
                **events.about(live),
            )
            state.record(orphaned)
            found.append(document)
    return found


def _of_admission(parts: Parts, deployed: Deployed, live: Object) -> dict[str, str]:
    """A real write if one can still be made, and else a look at its Service."""
    install, errors = deployed.install, {}
    keys = {
        install.live_name(each): each.key for each in install.webhooks if each.configuration.obj["kind"] == live["kind"]
    }
    for webhook in live.get("webhooks", []):
        probe = deployed.prober.witnesses.get(key := keys.get(webhook["name"], ""))
        failure = deployed.prober.failure_of(probe, key) if probe else ""
        is_its_own = webhook["name"] in failure  # or else another refused the write first
        errors[webhook["name"]] = failure if is_its_own else _missing_service(parts, webhook["clientConfig"])
    return errors


def _of_conversion(parts: Parts, deployed: Deployed, live: Object) -> dict[str, str]:
    """With one version, nothing is ever converted."""
    state, spec = parts.state, live["spec"]
    key = state.without_prefix(conversion_key(name_of(live)))
    if not converted_versions(live) or all(each.key != key for each in deployed.install.webhooks):
        return {}
    error = deployed.prober.failure_of_a_call_to(key)
    if key in deployed.install.blamed_for(error):
        return {key: error}
    for version in converted_versions(live):
        try:
            state.api.request("GET", f"/apis/{spec['group']}/{version}/{spec['names']['plural']}", retry=False)
        except Refused as refusal:
            error = refusal.message
    return {key: error if key in deployed.install.blamed_for(error) else ""}


def _missing_service(parts: Parts, client_config: Object) -> str:
    ref = service_of(client_config)
    if ref and not parts.state.api.find(reference("v1", "Service", ref.name, ref.namespace)):
        return f"its Service {ref.namespace}/{ref.name} is gone"
    return ""
