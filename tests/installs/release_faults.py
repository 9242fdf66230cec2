"""Faults that show in an upgrade, a rollback or an uninstall. Each has a control."""

from dataclasses import replace

from installs.faults import BASE_INSTALL, Fault, add_document
from installs.inputs import Install

from hookrace.machine import conda


def helm_3():
    return conda.cached("helm-3", ["bin/helm"]) / "bin/helm"


def upgrade_case(case, to="new"):
    """Return a case's install as an upgrade from its old.yaml."""
    return Install(f"cases/{case}/{to}.yaml", earlier=Install(f"cases/{case}/old.yaml"))


def chart(case, side="bad", **options):
    return Install(f"cases/{case}/{side}", options=options)


def add_hook_job(events):
    """Return the edit that adds a Job as a Helm hook for these events."""
    return add_document(
        "apiVersion: batch/v1\nkind: Job\n"
        f"metadata: {{name: migrate, annotations: {{helm.sh/hook: '{events}'}}}}\n"
        "spec: {template: {spec: {restartPolicy: Never, containers: [{name: it, image: example.invalid/migrate:1}]}}}"
    )


NEW_IMAGE = ("gate:1", "gate:2")
CHART = chart("hook-config-left-behind", "good")
SELF_REGISTERED = Install(
    "cases/self-registered/bad.yaml", registered=Install("cases/self-registered/runtime-dump.yaml")
)
_ADD_OWNER_REFERENCE = (
    "{name: gate}",
    "{name: gate, ownerReferences: [{apiVersion: v1, kind: Namespace, name: acme, uid: a}]}",
)
_REMOVE_HOOK_ANNOTATION = (", helm.sh/hook: 'pre-install,pre-upgrade'", "")

# The unit tests replay the recorded timelines of these faults.
BASIC_FAULTS = {
    "stored-version": Fault(
        "upgrade-fails",
        "error",
        "upgrade",
        upgrade_case("stored-version-dropped"),
        upgrade_case("stored-version-dropped", "good"),
    ),
    "new-path": Fault(
        "upgrade-gap",
        "warning",
        "upgrade",
        CHART.edited(NEW_IMAGE, ("path: /check", "path: /v2/check"), add_hook_job("pre-upgrade")).upgraded_from(CHART),
        (("path: /v2/check", "path: /check"),),
    ),
    "new-rule": Fault(
        "schema-tightened",
        "warning",
        "upgrade",
        upgrade_case("rule-tightened"),
        upgrade_case("rule-tightened", "good"),
    ),
    "made-immutable": Fault(
        "schema-tightened",
        "warning",
        "upgrade",
        upgrade_case("field-made-immutable"),
        upgrade_case("field-made-immutable", "old"),
    ),
    "owner": Fault(
        "orphaned-webhook",
        "warning",
        "uninstall",
        SELF_REGISTERED,
        replace(SELF_REGISTERED, registered=SELF_REGISTERED.registered.edited(_ADD_OWNER_REFERENCE)),
    ),
}

_KEPT_CONVERSION = CHART.edited(
    add_document(
        """apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: gears.acme.example
  annotations: {cert-manager.io/inject-ca-from: acme/gate, helm.sh/resource-policy: keep}
spec:
  group: acme.example
  scope: Cluster
  names: {kind: Gear, plural: gears}
  versions:
  - {name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object}}}
  - {name: v2, served: true, storage: false, schema: {openAPIV3Schema: {type: object}}}
  conversion:
    strategy: Webhook
    webhook: {conversionReviewVersions: [v1], clientConfig: {service: {name: gate, namespace: acme}}}"""
    )
)
_CHANGE_SELECTOR = ("selector: {matchLabels: {app: gate}}", "selector: {matchLabels: {app: gate, tier: hooks}}")

_INTERCEPTS_OWN_CONFIG_MAP = chart("helm-uninstall-order", "good").edited(
    (
        "[networking.k8s.io], apiVersions: [v1], resources: [ingresses]",
        "[''], apiVersions: [v1], resources: [configmaps]",
    ),
    add_document("apiVersion: v1\nkind: ConfigMap\nmetadata: {name: settings}"),
)

_PATCHES_OWN_RESOURCE = {
    side: chart("upgrade-patches-own-resource", side, namespace="acme") for side in ("old", "bad", "good")
}
_HOOK_DELETES_CONFIGURATION = chart("uninstall-gates-own-delete", "good", namespace="acme")

EXTRA_FAULTS = {
    "helm-3-order": Fault(
        "stuck-uninstall",
        "error",
        "uninstall",
        replace(_INTERCEPTS_OWN_CONFIG_MAP, options={"helm_bin": helm_3}),
        _INTERCEPTS_OWN_CONFIG_MAP,  # Helm 4 deletes the objects in an order that works
    ),
    "hook-needs-configuration": Fault(
        "stuck-uninstall",
        "error",
        "interrupted",
        _HOOK_DELETES_CONFIGURATION.edited((", --ignore-not-found", "")),
        _HOOK_DELETES_CONFIGURATION,
    ),
    "no-rollback-hook": Fault(
        "upgrade-gap",
        "error",
        "interrupted",
        chart("registered-by-hook", namespace="acme"),
        (("post-install,post-upgrade", "post-install,post-upgrade,post-rollback"),),
    ),
    # fluid-cloudnative/fluid#1399. Under Helm 4, that project's fix (to fill the caBundle again) still conflicts.
    "upgrade-restores-placeholder": Fault(
        "upgrade-fails",
        "error",
        "upgrade",
        chart("upgrade-restores-placeholder", namespace="acme"),
        (("    caBundle: Cg==\n", ""),),
    ),
    # spiffe/helm-charts#72
    "upgrade-patches-own-resource": Fault(
        "upgrade-gap",
        "warning",
        "upgrade",
        _PATCHES_OWN_RESOURCE["bad"].upgraded_from(_PATCHES_OWN_RESOURCE["old"]),
        _PATCHES_OWN_RESOURCE["good"].upgraded_from(_PATCHES_OWN_RESOURCE["old"]),
    ),
    "value-keeps-the-ca": Fault(
        "upgrade-gap",
        "warning",
        "upgrade",
        chart("value-keeps-ca", namespace="acme"),
        chart("value-keeps-ca", namespace="acme", helm_set=["tls.reuse=true"]),
    ),
    "immutable-selector": Fault(
        "upgrade-fails",
        "error",
        "upgrade",
        BASE_INSTALL.edited(
            _CHANGE_SELECTOR, ("{labels: {app: gate}}", "{labels: {app: gate, tier: hooks}}")
        ).upgraded_from(BASE_INSTALL),
        (_CHANGE_SELECTOR[::-1],),
    ),
    "new-port": Fault(
        "upgrade-gap",
        "warning",
        "upgrade",
        BASE_INSTALL.edited(("9443", "10250")).upgraded_from(BASE_INSTALL),
        (("targetPort: 10250", "targetPort: https"),),
    ),
    "review-version": Fault(
        "upgrade-gap",
        "warning",
        "upgrade",
        BASE_INSTALL.edited(NEW_IMAGE).upgraded_from(
            BASE_INSTALL.edited(("ReviewVersions: [v1]", "ReviewVersions: [v1beta1]"))
        ),
        BASE_INSTALL.edited(NEW_IMAGE, ("ReviewVersions: [v1]", "ReviewVersions: [v1beta1, v1]")).upgraded_from(
            BASE_INSTALL.edited(("ReviewVersions: [v1]", "ReviewVersions: [v1beta1]"))
        ),
    ),
    "new-ca-on-helm-3": Fault(
        "upgrade-gap",
        "warning",
        "upgrade",
        chart("new-ca-each-upgrade", helm_bin=helm_3),
        chart("new-ca-each-upgrade", "good", helm_bin=helm_3),
    ),
    "kept-conversion": Fault(
        "orphaned-webhook",
        "info",
        "uninstall",
        _KEPT_CONVERSION,
        ((", helm.sh/resource-policy: keep", ""),),
    ),
    "hook-on-helm-3": Fault(
        "orphaned-webhook",
        "warning",
        "uninstall",
        chart("hook-config-left-behind", helm_bin=helm_3).edited(
            ("Policy: Fail", "Policy: Ignore"), add_hook_job("post-install,pre-delete")
        ),
        (_REMOVE_HOOK_ANNOTATION,),
    ),
}
