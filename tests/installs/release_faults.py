"""Faults in the life of a release, and the same release once the finding's advice has been followed."""

from dataclasses import replace

from installs.faults import SOUND, Fault, document
from installs.inputs import Install

from hookrace.machine import conda


def helm_3():
    return conda.cached("helm-3", ["bin/helm"]) / "bin/helm"


def upgraded(case, to="new"):
    return Install(f"cases/{case}/{to}.yaml", earlier=Install(f"cases/{case}/old.yaml"))


def chart(case, side="bad", **options):
    return Install(f"cases/{case}/{side}", options=options)


def hook_job(events):
    return document(
        "apiVersion: batch/v1\nkind: Job\n"
        f"metadata: {{name: migrate, annotations: {{helm.sh/hook: '{events}'}}}}\n"
        "spec: {template: {spec: {restartPolicy: Never, containers: [{name: it, image: example.invalid/migrate:1}]}}}"
    )


NEW_IMAGE = ("gate:1", "gate:2")
CHART = chart("hook-config-left-behind", "good")
SELF_REGISTERED = Install(
    "cases/self-registered/bad.yaml", registered=Install("cases/self-registered/runtime-dump.yaml")
)
_OWNED = ("{name: gate}", "{name: gate, ownerReferences: [{apiVersion: v1, kind: Namespace, name: acme, uid: a}]}")
_NOT_A_HOOK = (", helm.sh/hook: 'pre-install,pre-upgrade'", "")

# The unit tests replay the recorded timelines of these.
FIRST = {
    "stored-version": Fault(
        "upgrade-fails",
        "error",
        "upgrade",
        upgraded("stored-version-dropped"),
        upgraded("stored-version-dropped", "good"),
    ),
    "new-path": Fault(
        "upgrade-gap",
        "warning",
        "upgrade",
        CHART.edited(NEW_IMAGE, ("path: /check", "path: /v2/check"), hook_job("pre-upgrade")).over(CHART),
        (("path: /v2/check", "path: /check"),),
    ),
    "new-rule": Fault(
        "schema-tightened",
        "warning",
        "upgrade",
        upgraded("rule-tightened"),
        upgraded("rule-tightened", "good"),
    ),
    "made-immutable": Fault(
        "schema-tightened",
        "warning",
        "upgrade",
        upgraded("field-made-immutable"),
        upgraded("field-made-immutable", "old"),
    ),
    "owner": Fault(
        "orphaned-webhook",
        "warning",
        "uninstall",
        SELF_REGISTERED,
        replace(SELF_REGISTERED, registered=SELF_REGISTERED.registered.edited(_OWNED)),
    ),
}

_KEPT_CONVERSION = CHART.edited(
    document(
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
_SELECTOR = ("selector: {matchLabels: {app: gate}}", "selector: {matchLabels: {app: gate, tier: hooks}}")

_GUARDED_MAP = chart("helm-uninstall-order", "good").edited(
    (
        "[networking.k8s.io], apiVersions: [v1], resources: [ingresses]",
        "[''], apiVersions: [v1], resources: [configmaps]",
    ),
    document("apiVersion: v1\nkind: ConfigMap\nmetadata: {name: settings}"),
)

_ONE_POD = {side: chart("upgrade-patches-own-resource", side, namespace="acme") for side in ("old", "bad", "good")}
_UNHOOKS = chart("uninstall-gates-own-delete", "good", namespace="acme")

MORE = {
    "helm-3-order": Fault(
        "stuck-uninstall",
        "error",
        "uninstall",
        replace(_GUARDED_MAP, options={"helm_bin": helm_3}),
        _GUARDED_MAP,  # Helm 4 does so
    ),
    "hook-needs-configuration": Fault(
        "stuck-uninstall",
        "error",
        "interrupted",
        _UNHOOKS.edited((", --ignore-not-found", "")),
        _UNHOOKS,
    ),
    "no-rollback-hook": Fault(
        "upgrade-gap",
        "error",
        "interrupted",
        chart("registered-by-hook", namespace="acme"),
        (("post-install,post-upgrade", "post-install,post-upgrade,post-rollback"),),
    ),
    # fluid-cloudnative/fluid#1399. Under Helm 4, the project's own fix, which fills it again, leaves the conflict.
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
        _ONE_POD["bad"].over(_ONE_POD["old"]),
        _ONE_POD["good"].over(_ONE_POD["old"]),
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
        SOUND.edited(_SELECTOR, ("{labels: {app: gate}}", "{labels: {app: gate, tier: hooks}}")).over(SOUND),
        (_SELECTOR[::-1],),
    ),
    "new-port": Fault(
        "upgrade-gap",
        "warning",
        "upgrade",
        SOUND.edited(("9443", "10250")).over(SOUND),
        (("targetPort: 10250", "targetPort: https"),),
    ),
    "review-version": Fault(
        "upgrade-gap",
        "warning",
        "upgrade",
        SOUND.edited(NEW_IMAGE).over(SOUND.edited(("ReviewVersions: [v1]", "ReviewVersions: [v1beta1]"))),
        SOUND.edited(NEW_IMAGE, ("ReviewVersions: [v1]", "ReviewVersions: [v1beta1, v1]")).over(
            SOUND.edited(("ReviewVersions: [v1]", "ReviewVersions: [v1beta1]"))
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
        "warning",
        "uninstall",
        _KEPT_CONVERSION,
        ((", helm.sh/resource-policy: keep", ""),),
    ),
    "hook-on-helm-3": Fault(
        "orphaned-webhook",
        "warning",
        "uninstall",
        chart("hook-config-left-behind", helm_bin=helm_3).edited(
            ("Policy: Fail", "Policy: Ignore"), hook_job("post-install,pre-delete")
        ),
        (_NOT_A_HOOK,),
    ),
}
