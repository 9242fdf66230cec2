"""The checks that OLM makes before it replaces a CRD: no stored version is dropped, and stored objects stay valid."""

import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from hookrace.cluster.api import RequestRefused
from hookrace.core import events, labels, validation_errors
from hookrace.core.kube import Object, describe, dig, labels_of, name_of, reference, version_of
from hookrace.installers.context import InstallContext
from hookrace.manifests.manifest import Document
from hookrace.manifests.plausible_values import has_plausible_value

_INVALID = 422
# OLM validates with the OpenAPI schema alone. It sets no defaults, runs no CEL rules and allows duplicates in a set.
_KEYWORDS_THAT_OLM_IGNORES = (
    "default",
    "description",
    "x-kubernetes-validations",
    "x-kubernetes-list-type",
    "x-kubernetes-list-map-keys",
)


class CrdUpgradeCheck:
    """Compares a bundle's CRD with what the cluster has stored under the CRD of the same name."""

    def __init__(self, context: InstallContext) -> None:
        self._context = context
        self._api = context.connection.unrecorded_api

    def refusal(self, document: Document) -> str:
        """Return why OLM fails the InstallPlan at this CRD, or an empty string."""
        new, live = document.obj, self._api.find(document.obj)
        if live is None:
            return ""
        new_versions = {version["name"] for version in new["spec"]["versions"]}
        if dropped := sorted(set(dig(live, "status", "storedVersions", default=[])) - new_versions):
            return f"OLM refuses a CRD that removes {', '.join(dropped)}, which status.storedVersions still lists"
        # OLM assumes that a conversion webhook mends the objects, but only if the bundle's CRD declares the webhook.
        has_conversion_webhook = dig(new, "spec", "conversion", "strategy") == "Webhook"
        tolerates_invalid_objects = has_conversion_webhook and not document.origin.tool_adds_conversion_webhook
        live_schemas = _served_schemas(live)
        for version, schema in _served_schemas(new).items():
            if version not in live_schemas:
                continue
            try:
                stored = self._api.items(reference(f"{live['spec']['group']}/{version}", live["spec"]["names"]["kind"]))
            except RequestRefused as error:
                return f"OLM cannot list the stored objects in {version}, to validate them: {error.message}"
            may_be_refused = stored and schema != live_schemas[version] and not tolerates_invalid_objects
            if may_be_refused and (reason := self._first_invalid_object(stored, schema, live, new)):
                return reason
        return ""

    def _first_invalid_object(self, stored: list[Object], schema: Object, live: Object, new: Object) -> str:
        try:
            with self._scratch_kind(live, version_of(stored[0]), schema) as api_version:
                for obj in stored:
                    error = self._validation_error(obj, api_version)
                    if error and _could_be_a_users(obj, error, live, new):
                        return (
                            f"OLM validates the stored objects against the new CRD, and finds that the updated "
                            f"validation is too restrictive for {describe(obj)}: {error.partition(' is invalid: ')[2]}"
                        )
        except RequestRefused as error:
            text = f"OLM's validation of the stored objects of {name_of(new)} was not simulated: {error.message}"
            what, why = f"OLM's validation of {name_of(new)}", "the API server refused a copy of the CRD"
            self._context.recorder.add(events.NotTried(text=text, what=what, why=why))
        return ""

    @contextmanager
    def _scratch_kind(self, crd: Object, version: str, schema: Object) -> Iterator[str]:
        """Serve the schema in an API group of its own, and yield the apiVersion.

        The API server then does the validating, with the library that OLM uses, while the real CRD stays as it is. The
        copy has no status subresource, so that a status is validated too.
        """
        group, names = f"olm-{secrets.token_hex(4)}.hookrace.dev", crd["spec"]["names"]
        scratch = reference(crd["apiVersion"], crd["kind"], f"{names['plural']}.{group}")
        scratch["spec"] = {
            "group": group,
            "names": {"kind": names["kind"], "plural": names["plural"]},
            "scope": "Cluster",
            "versions": [{"name": version, "served": True, "storage": True, "schema": {"openAPIV3Schema": schema}}],
        }
        self._api.create(self._context.writer.prepare_scenario_object(scratch))
        try:
            self._context.writer.wait_until_served(f"{group}/{version}", names["kind"])
            yield f"{group}/{version}"
        finally:
            self._api.delete(scratch)

    def _validation_error(self, obj: Object, api_version: str) -> str:
        try:
            self._api.create(obj | {"apiVersion": api_version, "metadata": {"name": name_of(obj)}}, dry_run=True)
        except RequestRefused as error:
            if error.code != _INVALID:
                raise
            return error.message
        return ""


def _could_be_a_users(obj: Object, error: str, live: Object, new: Object) -> bool:
    """Return False if hookrace made the object up, with a value that no user would store.

    Such an object would not block the upgrade of any real cluster. The finding `schema-tightened` still reports it.
    """
    return labels.LAB not in labels_of(obj) or has_plausible_value(obj, validation_errors.field_in(error), live, new)


def _served_schemas(crd: Object) -> dict[str, Object]:
    """Return what OLM validates with, by the name of each served version."""
    schemas = {}
    for version in crd["spec"]["versions"]:
        if version.get("served"):
            schema = _as_olm_reads_it(dig(version, "schema", "openAPIV3Schema", default={}))
            if dig(schema, "properties", "apiVersion"):  # An enum here would reject the scratch group.
                schema["properties"]["apiVersion"] = {"type": "string"}
            schemas[version["name"]] = schema
    return schemas


def _as_olm_reads_it(schema: Any) -> Any:
    """Return a copy without the ignored keywords. A property may have the same name as a keyword."""
    if not isinstance(schema, dict):
        return schema
    kept = {keyword: value for keyword, value in schema.items() if keyword not in _KEYWORDS_THAT_OLM_IGNORES}
    for keyword in kept.keys() & {"items", "additionalProperties"}:
        kept[keyword] = _as_olm_reads_it(kept[keyword])
    if isinstance(kept.get("properties"), dict):
        kept["properties"] = {name: _as_olm_reads_it(child) for name, child in kept["properties"].items()}
    return kept
