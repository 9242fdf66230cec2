"""Lists the requests that a probe (a dry-run test request) can make: kinds, versions, subresources and operations."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from difflib import get_close_matches

from hookrace.core.kube import Object
from hookrace.install.probes.built_in_objects import PROBED_KINDS, built_in_subresources
from hookrace.install.probes.custom_objects import crd_version
from hookrace.install.probes.subresource_requests import OPERATION_BY_SUBRESOURCE, REVIEW_KINDS
from hookrace.machine import pins
from hookrace.manifests.kinds import BUILT_IN, BUILT_IN_GROUPS, CERT_MANAGER, Kind
from hookrace.manifests.manifest import Manifest, Webhook
from hookrace.manifests.reading.required_kinds import defined_kinds, undefined_kinds
from hookrace.manifests.selectors import RequestAttributes, rules_match

# The API group and resource of the placeholder CRD that hookrace generates for a rule with "*".
_WILDCARD_GROUP, _WILDCARD_PLURAL = "probes.hookrace.dev", "hookraceprobes"


@dataclass(frozen=True)
class ProbeTarget:
    """An operation on one version of a kind, or on one of its subresources."""

    kind: Kind
    version: str
    operation: str
    subresource: str = ""

    @property
    def is_custom_kind(self) -> bool:
        return (self.kind.group, self.kind.kind) not in BUILT_IN

    def request(self, labels: dict[str, str], namespace_labels: dict[str, str]) -> RequestAttributes:
        """Return what a webhook's rules and selectors are matched against."""
        kind = self.kind
        resource = kind.group, self.version, kind.plural, self.subresource
        return RequestAttributes(self.operation, *resource, kind.namespaced, labels, namespace_labels, kind.versions)


class TargetCatalog:
    """The kinds that can be probed.

    `invented_kinds` lists the kinds that the install does not define. hookrace generates a placeholder CRD for each.
    """

    def __init__(
        self, manifest: Manifest, extra_objects: Sequence[Object], kubernetes: str = pins.DEFAULT_KUBERNETES
    ) -> None:
        self._manifest = manifest
        # From 1.37, the feature gate ExcludeAdmissionWebhookVirtualResources is on by default.
        self.webhooks_receive_reviews = pins.major_minor(kubernetes) < (1, 37)
        kinds = defined_kinds(manifest)
        kinds |= undefined_kinds((document.obj for document in manifest.documents), kinds)
        installed = set(kinds)
        kinds |= undefined_kinds(extra_objects, kinds)
        for webhook in manifest.webhooks:
            for rule in webhook.spec.get("rules", []):
                kinds |= _invent_kinds(rule, kinds, manifest)
        self.kinds: Mapping[tuple[str, str], Kind] = kinds
        self.invented_kinds = [kind for key, kind in kinds.items() if key not in installed]
        built_in = [kind for name in PROBED_KINDS for kind in BUILT_IN.values() if kind.kind == name]
        if not self.webhooks_receive_reviews:
            built_in = [kind for kind in built_in if kind.kind not in REVIEW_KINDS]
        self._probed_kinds = [*built_in, *(kind for key, kind in kinds.items() if key not in BUILT_IN)]

    def matched_by(self, webhook: Webhook) -> list[ProbeTarget]:
        """Return the targets that the webhook's rules match, the easiest to probe first."""
        groups = {group for rule in webhook.spec.get("rules", []) for group in rule["apiGroups"]}
        candidates: list[ProbeTarget] = []
        for kind in self._probed_kinds:
            if groups & {"*", kind.group}:
                candidates += self._targets_on(kind)
        exact_spec = webhook.spec | {"matchPolicy": "Exact"}

        def difficulty(target: ProbeTarget) -> tuple[bool, bool, bool]:
            # Prefer a CREATE, which needs no existing object. Avoid version conversion, which may call a conversion
            # webhook that is down.
            needs_conversion = not rules_match(exact_spec, target.request({}, {}))
            return bool(target.subresource), target.operation != "CREATE", needs_conversion

        matched = [target for target in candidates if rules_match(webhook.spec, target.request({}, {}))]
        return sorted(matched, key=difficulty)

    def converted_by(self, conversion: Webhook) -> Kind:
        spec = conversion.configuration.obj["spec"]
        return self.kinds[spec["group"], spec["names"]["kind"]]

    def display_name(self, kind: Kind) -> str:
        """Return the kind's name for messages. A generated kind is shown by the resource name in the webhook's rule."""
        if kind not in self.invented_kinds:
            return kind.kind
        return "any custom resource" if kind.plural == _WILDCARD_PLURAL else kind.plural

    def _targets_on(self, kind: Kind) -> Iterator[ProbeTarget]:
        operations = ("CREATE",) if kind.kind in REVIEW_KINDS else ("CREATE", "UPDATE", "DELETE")
        for version in kind.versions:
            for operation in operations:
                yield ProbeTarget(kind, version, operation)
            for subresource in self._subresources(kind, version):
                yield ProbeTarget(kind, version, OPERATION_BY_SUBRESOURCE.get(subresource, "UPDATE"), subresource)

    def _subresources(self, kind: Kind, version: str) -> list[str]:
        if (kind.group, kind.kind) in BUILT_IN:
            return built_in_subresources(kind)
        definition = crd_version(self._manifest, kind, version)
        if definition is None:
            return [] if (kind.group, kind.kind) in CERT_MANAGER else ["status"]
        return [name for name in ("status", "scale") if name in definition.get("subresources", {})]


def _invent_kinds(
    rule: Object, known: Mapping[tuple[str, str], Kind], manifest: Manifest
) -> dict[tuple[str, str], Kind]:
    """Return the known kinds, plus a generated kind for each resource that the rule names but no CRD defines."""
    kinds = dict(known)
    versions = tuple(dict.fromkeys(version for version in rule["apiVersions"] if version != "*")) or ("v1",)
    plurals = dict.fromkeys(resource.partition("/")[0] for resource in rule["resources"])
    for group in rule["apiGroups"]:
        for plural in plurals:
            if not _needs_generated_kind(rule, group, plural, list(kinds.values())) or _is_misspelt(
                manifest, group, plural
            ):
                continue
            new_group, new_plural = _WILDCARD_GROUP if group == "*" else group, plural.replace("*", _WILDCARD_PLURAL)
            letters = new_plural.replace("-", "")
            # Skip names that are invalid for a CRD.
            if "." in new_group and letters.isalnum() and new_plural.islower():
                name = f"{letters.title()}Probe"  # The real kind name cannot be derived from the plural.
                kinds[new_group, name] = Kind(new_group, versions, name, new_plural, rule.get("scope") != "Cluster")
    return kinds


def _needs_generated_kind(rule: Object, group: str, plural: str, kinds: Sequence[Kind]) -> bool:
    plurals_of_the_group = {kind.plural for kind in kinds if group in ("*", kind.group)}
    if group in BUILT_IN_GROUPS or plural in plurals_of_the_group or (plural == "*" and plurals_of_the_group):
        return False
    # A rule matches every combination of its groups and resources, and most combinations do not exist. Skip a resource
    # that already exists in another of the rule's groups.
    return not any(kind.plural == plural and kind.group in rule["apiGroups"] for kind in kinds)


def _is_misspelt(manifest: Manifest, group: str, plural: str) -> bool:
    """Return True if the plural nearly matches one of the install's CRDs, and so is probably a typo."""
    spellings = []
    for (crd_group, kind), crd in manifest.crds.items():
        if crd_group == group:
            spellings += [crd["spec"]["names"]["plural"], kind.lower()]
    return bool(get_close_matches(plural.lower(), spellings, cutoff=0.9))
