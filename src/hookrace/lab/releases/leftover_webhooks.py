"""Tests the webhooks that an upgrade or an uninstall has left registered."""

from collections.abc import Mapping

from hookrace.cluster.api import Api, RequestRefused
from hookrace.core import events
from hookrace.core.error_classifier import classify_error
from hookrace.core.kube import CONFIGURATION_KINDS, Object, ObjectRef, describe, name_of, reference
from hookrace.install.model import Install
from hookrace.lab.deploying.deployed_version import DeployedVersion
from hookrace.manifests.manifest import Document, conversion_key, converted_versions, service_of
from hookrace.recording.recorder import Recorder

KINDS_WITH_WEBHOOKS = (*CONFIGURATION_KINDS, "CustomResourceDefinition")


class LeftoverWebhooks:
    """Records what a test of each leftover webhook shows. The rules of a check decide what that means."""

    def __init__(self, api: Api, recorder: Recorder) -> None:
        self._api = api
        self._recorder = recorder

    def find_failing(self, deployed_version: DeployedVersion, reasons: Mapping[ObjectRef, str]) -> list[Document]:
        """Test the leftover webhook configurations and CRDs, and return the documents that have a failing webhook.

        `reasons` maps each leftover object to the reason why the deploy tool did not delete it.
        """
        unreachable = []
        for document in deployed_version.install.documents:
            if document.obj["kind"] not in KINDS_WITH_WEBHOOKS or document.ref not in reasons:
                continue
            live = self._api.find(document.obj)
            if live is None:
                continue
            if live["kind"] in CONFIGURATION_KINDS:
                webhooks = [
                    self._test_admission(deployed_version, live["kind"], entry) for entry in live.get("webhooks", [])
                ]
            else:
                webhooks = self._test_conversion(deployed_version, live)
            if webhooks:
                self._record(document, live, webhooks, reasons[document.ref])
            if any(map(_problem_of, webhooks)):
                unreachable.append(document)
            elif _calls_an_external_server(deployed_version.install, document):
                self._record_not_tried(live)
        return unreachable

    def _test_admission(self, deployed_version: DeployedVersion, kind: str, entry: Object) -> events.LeftWebhook:
        """Send a test request if one still reaches the webhook. Otherwise, check whether its Service exists."""
        name, status = entry["name"], deployed_version.webhook_status
        error = ""
        for webhook in deployed_version.install.webhooks:
            probe = status.confirmed_probes.get(webhook.key)
            if probe and webhook.configuration.obj["kind"] == kind and status.names_on_cluster[webhook.key] == name:
                error = deployed_version.prober.call_error(probe, webhook.key)
        if name in classify_error(error).webhooks:  # if not, another webhook refused the request first
            return events.LeftWebhook(name=name, failure_policy=entry["failurePolicy"], error=error)
        missing = self._missing_service(entry["clientConfig"])
        return events.LeftWebhook(name=name, failure_policy=entry["failurePolicy"], missing_service=missing)

    def _test_conversion(self, deployed_version: DeployedVersion, crd: Object) -> list[events.LeftWebhook]:
        """Send a test request through the conversion webhook. If that does not fail, list the kind in each version."""
        install, spec = deployed_version.install, crd["spec"]
        key = install.renaming.without_prefix(conversion_key(name_of(crd)))
        if not converted_versions(crd) or all(webhook.key != key for webhook in install.webhooks):
            return []
        error = deployed_version.prober.call_error_of_webhook(key)
        if key not in install.webhooks_named_in(error):
            for version in converted_versions(crd):
                try:
                    self._api.request("GET", f"/apis/{spec['group']}/{version}/{spec['names']['plural']}", retry=False)
                except RequestRefused as refusal:
                    error = refusal.message
        return [events.LeftWebhook(name=key, error=error if key in install.webhooks_named_in(error) else "")]

    def _missing_service(self, client_config: Object) -> str:
        service = service_of(client_config)
        if service and not self._api.find(reference("v1", "Service", service.name, service.namespace)):
            return f"{service.namespace}/{service.name}"
        return ""

    def _record(self, document: Document, live: Object, webhooks: list[events.LeftWebhook], reason: str) -> None:
        problem = next(filter(None, map(_problem_of, webhooks)), "")
        self._recorder.add(
            events.ConfigurationLeft(
                lane="configuration",
                text=f"{describe(live)} remains, but has no working server: {problem}"
                if problem
                else f"{describe(live)} remains",
                bad=bool(problem),
                file=document.file,
                line=document.line,
                webhooks=webhooks,
                why=reason,
                is_registered=document.is_created_or_rewritten_by_server,
                **events.about(live),
            )
        )

    def _record_not_tried(self, live: Object) -> None:
        what, why = f"whether {describe(live)} still has a server", "its server is not in your manifests"
        text = (
            f"{describe(live)} remains, and hookrace cannot tell whether it still has a server. That server is not in "
            "your manifests, so its stand-in kept running. If your operator creates the server, add --pull or --image."
        )
        self._recorder.add(events.NotTried(text=text, what=what, why=why))


def _calls_an_external_server(install: Install, document: Document) -> bool:
    keys = {key for server in install.servers if server.replaces_external_server for key in server.webhook_keys}
    return any(webhook.key in keys for webhook in install.webhooks if webhook.configuration.ref == document.ref)


def _problem_of(webhook: events.LeftWebhook) -> str:
    return f"its Service {webhook.missing_service} is gone" if webhook.missing_service else webhook.error
