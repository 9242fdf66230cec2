"""Everything that a probe could ask for: kinds, versions, subresources and operations."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from difflib import get_close_matches

from hookrace.core.kube import Object
from hookrace.install.probes.builtin import PROBED_KINDS, subresources
from hookrace.install.probes.custom import version_entry
from hookrace.install.probes.subresource_requests import OPERATIONS, REVIEWS
from hookrace.manifests.kinds import BUILT_IN, BUILT_IN_GROUPS, CERT_MANAGER, Kind
from hookrace.manifests.manifest import Manifest, Webhook
from hookrace.manifests.reading.required_kinds import defined_kinds, undefined_kinds
from hookrace.manifests.selectors import Request, rules_match

_ANY = "hookraceprobes"


@dataclass(frozen=True)
class Target:
    kind: Kind
    version: str
    operation: str
    subresource: str = ""

    @property
    def custom(self) -> bool:
        return (self.kind.group, self.kind.kind) not in BUILT_IN

    def request(self, labels: dict[str, str], namespace_labels: dict[str, str]) -> Request:
        kind = self.kind
        address = kind.group, self.version, kind.plural, self.subresource
        return Request(self.operation, *address, kind.namespaced, labels, namespace_labels, kind.versions)


class Targets:
    def __init__(self, manifest: Manifest, extra: Sequence[Object]) -> None:
        self._manifest = manifest
        self.kinds = defined_kinds(manifest)
        self.kinds |= undefined_kinds((each.obj for each in manifest.documents), self.kinds)
        installed = set(self.kinds)
        self.kinds |= undefined_kinds(extra, self.kinds)
        for webhook in manifest.webhooks:
            for rule in webhook.spec.get("rules", []):
                self._invent(rule)
        self.invented = [kind for key, kind in self.kinds.items() if key not in installed]
        built_in = [kind for name in PROBED_KINDS for kind in BUILT_IN.values() if kind.kind == name]
        custom = [kind for key, kind in self.kinds.items() if key not in BUILT_IN]
        self._probed = [*built_in, *custom]

    def of(self, webhook: Webhook) -> list[Target]:
        """What a webhook's rules take. Creation comes first, because it needs nothing to exist."""
        groups = {group for rule in webhook.spec.get("rules", []) for group in rule["apiGroups"]}
        kinds = [kind for kind in self._probed if groups & {"*", kind.group}]
        taken = [t for kind in kinds for t in self._on(kind) if rules_match(webhook.spec, t.request({}, {}))]
        # A version that the rules name needs no conversion, which might itself be a webhook that is down.
        exact = webhook.spec | {"matchPolicy": "Exact"}
        return sorted(
            taken,
            key=lambda t: (bool(t.subresource), t.operation != "CREATE", not rules_match(exact, t.request({}, {}))),
        )

    def called(self, kind: Kind) -> str:
        """An invented kind's name means nothing to the user."""
        if kind not in self.invented:
            return kind.kind
        return "any custom resource" if kind.plural == _ANY else kind.plural

    def _on(self, kind: Kind) -> Iterator[Target]:
        for version in kind.versions:
            for operation in ("CREATE",) if kind.kind in REVIEWS else ("CREATE", "UPDATE", "DELETE"):
                yield Target(kind, version, operation)
            for subresource in self._subresources(kind, version):
                yield Target(kind, version, OPERATIONS.get(subresource, "UPDATE"), subresource)

    def _subresources(self, kind: Kind, version: str) -> list[str]:
        if (kind.group, kind.kind) in BUILT_IN:
            return subresources(kind)
        entry = version_entry(self._manifest, kind, version)
        if entry is None:
            return [] if (kind.group, kind.kind) in CERT_MANAGER else ["status"]
        return [name for name in ("status", "scale") if name in entry.get("subresources", {})]

    def _invent(self, rule: Object) -> None:
        """Make up a kind for each resource that a rule names and nobody defines."""
        versions = tuple(dict.fromkeys(each for each in rule["apiVersions"] if each != "*")) or ("v1",)
        plurals = dict.fromkeys(each.partition("/")[0] for each in rule["resources"])
        for group in rule["apiGroups"]:
            for plural in plurals:
                known = {kind.plural for kind in self.kinds.values() if group in ("*", kind.group)}
                if group in BUILT_IN_GROUPS or plural in known or (plural == "*" and known):
                    continue
                if self._is_misspelt(group, plural):
                    continue
                # A rule lists groups and resources apart, so most of its pairs exist nowhere.
                if any(kind.plural == plural and kind.group in rule["apiGroups"] for kind in self.kinds.values()):
                    continue
                home, plural = "probes.hookrace.dev" if group == "*" else group, plural.replace("*", _ANY)
                if "." in home and plural.replace("-", "").isalnum() and plural.islower():
                    name = plural.replace("-", "").title() + "Probe"  # the real kind cannot be told from its plural
                    self.kinds[home, name] = Kind(home, versions, name, plural, rule.get("scope") != "Cluster")

    def _is_misspelt(self, group: str, plural: str) -> bool:
        """It only just misses a kind that the input defines, so it is no other product's."""
        names = [crd["spec"]["names"] for (home, _), crd in self._manifest.crds.items() if home == group]
        spellings = [name for each in names for name in (each["plural"], each["kind"].lower())]
        return bool(get_close_matches(plural.lower(), spellings, cutoff=0.9))
