"""Converts an Argo CD Application into a release: the paths to install, and the settings to install them with."""

import fnmatch
import math
import re
from dataclasses import replace

from hookrace.core.kube import Object, dig, group_of
from hookrace.installers.argocd import sync_annotations
from hookrace.installers.argocd.application_sets.expansion import applications_of
from hookrace.installers.argocd.application_sources import ApplicationSources
from hookrace.installers.argocd.application_spec import (
    OWN_CLUSTER_NAME,
    OWN_CLUSTER_SERVER,
    ApplicationSpec,
    ResourceIgnoreDifferences,
    RetryStrategy,
    SyncPolicySpec,
)
from hookrace.installers.argocd.controller_settings import ControllerSettings
from hookrace.installers.argocd.policy import ApplicationPolicy, IgnoredDifference, compile_jq_path
from hookrace.installers.argocd.versions import CONTROLLER_KINDS, installed_version
from hookrace.installers.gitops.declaration_errors import DeclarationError
from hookrace.installers.gitops.declarations import (
    DeclarationReader,
    DeclaredRelease,
    ReadingContext,
    parse_part,
    parse_spec,
)
from hookrace.installers.gitops.known_objects import KnownObjects
from hookrace.manifests.manifest import Document
from hookrace.privacy.urls import public_url

_GROUP = "argoproj.io"
_RETRIES_OF_AN_AUTOMATED_SYNC = 5
# A higher retry limit would outlast all of hookrace's timeouts, so it is treated as unlimited.
_MAX_COUNTED_RETRIES = 100
_WAVE_NOTE = (
    "An Application does not wait until those of earlier sync waves are healthy, because the input has no argocd-cm "
    "with a health check for Applications. If your Argo CD has one, add that ConfigMap to the input."
)


class ApplicationReader(DeclarationReader):
    """Reads Applications and ApplicationSets."""

    tool_option = "argocd"
    api_group_pattern = re.escape(_GROUP)
    values_pattern = rb"(?m)^argocd-apps:"

    def is_declaration(self, obj: Object) -> bool:
        return group_of(obj) == _GROUP and obj["kind"] in ("Application", "ApplicationSet")

    def configures_gitops_controller(self, obj: Object) -> bool:
        return self.is_declaration(obj) or (group_of(obj), obj["kind"]) == (_GROUP, "AppProject")

    def source_paths(self, obj: Object) -> list[tuple[str, str]]:
        sources = dig(obj, "spec", "sources") or [dig(obj, "spec", "source")]
        with_a_path = [source for source in sources if dig(source, "path")] if isinstance(sources, list) else []
        return [(str(source.get("repoURL", "")), str(source["path"])) for source in with_a_path]

    def cluster_of(self, obj: Object) -> str:
        cluster = str(dig(obj, "spec", "destination", "name") or dig(obj, "spec", "destination", "server") or "")
        return "" if cluster == OWN_CLUSTER_NAME or cluster.startswith(OWN_CLUSTER_SERVER) else public_url(cluster)

    def expand(self, document: Document, context: ReadingContext) -> list[Document]:
        return applications_of(document, context) if document.obj["kind"] == "ApplicationSet" else [document]

    def read(self, document: Document, context: ReadingContext) -> DeclaredRelease:
        spec = parse_spec(document, ApplicationSpec)
        release = replace(
            ApplicationSources(document, spec, context).release(),
            sync_policy=_policy(document, spec),
            added_documents=_managed_namespace(document, spec),
        )
        return DeclaredRelease(document, release, wave=sync_annotations.wave_of(document.obj))

    def with_controller_settings(self, declared: DeclaredRelease, known: KnownObjects) -> DeclaredRelease:
        settings, document, policy = ControllerSettings(known), declared.document, declared.release.sync_policy
        assert isinstance(policy, ApplicationPolicy)
        ignored_everywhere = [
            _ignore_rule(
                document, parse_part(document, entry, ResourceIgnoreDifferences, "ignoreDifferences in argocd-cm")
            )
            for entry in settings.ignored_differences()
        ]
        policy = replace(
            policy,
            ignore_rules=[*policy.ignore_rules, *ignored_everywhere],
            version=installed_version(workload for kind in CONTROLLER_KINDS for workload in known.of_kind(kind)),
            kinds_with_custom_health_checks=settings.kinds_with_health_checks,
        )
        declared = replace(declared, release=replace(declared.release, sync_policy=policy))
        if settings.has_health_check_for_applications:
            return declared
        return replace(declared, health_checks=[], wave_note=_WAVE_NOTE)


def _managed_namespace(document: Document, spec: ApplicationSpec) -> tuple[Document, ...]:
    """Return the Namespace that `managedNamespaceMetadata` describes. Argo CD never deletes it."""
    metadata, name = spec.sync_policy.managed_namespace_metadata, spec.destination.namespace
    if metadata is None or not name or "CreateNamespace=true" not in spec.sync_policy.sync_options:
        return ()
    annotations = metadata.annotations | {sync_annotations.SYNC_OPTIONS: "Prune=false,Delete=false"}
    namespace = {
        "apiVersion": "v1",
        "kind": "Namespace",
        "metadata": {"name": name, "labels": metadata.labels, "annotations": annotations},
    }
    return (Document(namespace, document.file, document.line),)


def _policy(document: Document, spec: ApplicationSpec) -> ApplicationPolicy:
    automated = spec.sync_policy.automated
    return ApplicationPolicy(
        prunes=automated.prune,
        corrects_drift=automated.enabled and automated.self_heal,
        ignore_rules=[_ignore_rule(document, entry) for entry in spec.ignore_differences],
        sync_options=spec.sync_policy.sync_options,
        retry_seconds=_retry_seconds(spec.sync_policy),
    )


def _retry_seconds(policy: SyncPolicySpec) -> float:
    """Return how long Argo CD keeps retrying a failed sync. By default, it retries only an automated sync."""
    is_automated = "automated" in policy.model_fields_set and policy.automated.enabled
    retry = policy.retry or RetryStrategy(limit=_RETRIES_OF_AN_AUTOMATED_SYNC if is_automated else 0)
    if not 0 <= retry.limit <= _MAX_COUNTED_RETRIES:
        return math.inf
    total, delay = 0.0, retry.backoff.duration
    for _ in range(retry.limit):
        # Argo CD counts a retry before it computes the delay, so even the first delay has the factor.
        delay *= retry.backoff.factor
        if retry.backoff.max_duration:
            delay = min(delay, retry.backoff.max_duration)
        total += delay
    return total


def _ignore_rule(document: Document, entry: ResourceIgnoreDifferences) -> IgnoredDifference:
    for number, expression in enumerate(entry.jq_path_expressions, 1):
        try:
            compile_jq_path(expression)
        except ValueError:
            fault = (
                f"has invalid jq in entry {number} of the jqPathExpressions for {entry.kind}. Correct the expression."
            )
            raise DeclarationError(document, fault) from None
    # The group and the kind are globs. The name and the namespace are literal, and optional.
    target = {"group": fnmatch.translate(entry.group), "kind": fnmatch.translate(entry.kind)}
    if entry.name:
        target["name"] = re.escape(entry.name)
    if entry.namespace:
        target["namespace"] = re.escape(entry.namespace)
    return IgnoredDifference(target, entry.json_pointers, entry.jq_path_expressions, entry.managed_fields_managers)
