"""Faults that need several releases, a GitOps tool, a cluster restart or worker nodes. Each has a control."""

from installs.faults import (
    BASE_INSTALL,
    EXCLUDE_NAMESPACES,
    Fault,
    add_document,
    add_webhook_field,
    faulty_case,
    match_resource,
)
from installs.inputs import INSTALLS, THEN_SEPARATOR, Install, Repository
from installs.release_faults import chart

from hookrace import Release

MUTUAL_DEADLOCK = faulty_case("mutual-deadlock")
SYNC_WAVES = Install("cases/sync-waves/good.yaml")
PLACEHOLDER_CA_BUNDLE = faulty_case("placeholder-applied-again")
_DEADLOCK_DOCUMENTS = (INSTALLS / MUTUAL_DEADLOCK.path).read_text().split("---\n")
_POLICY_SELECTOR = "operator: NotIn, values: [kube-system, policy]"
EXCLUDE_POLICY_NAMESPACE = ("values: [kube-system, mesh]", "values: [kube-system, mesh, policy]")


def pod_webhook_release(name, *namespaces, kind="Validating"):
    """Return the manifests of a server in its own namespace, whose webhook intercepts the pods of `namespaces`."""
    text = "---\n".join([*_DEADLOCK_DOCUMENTS[:5], _DEADLOCK_DOCUMENTS[10]]).replace(
        _POLICY_SELECTOR, f"operator: In, values: [{', '.join(namespaces)}]"
    )
    return text.replace("policy", name).replace("Validating", kind)


def repository_of_releases(**texts):
    return Repository(
        {f"{name}.yaml": text for name, text in texts.items()},
        releases=tuple(Release(name, f"{name}.yaml") for name in texts),
    )


def application(name, path, extra_spec="", wave=0):
    return f"""\
apiVersion: argoproj.io/v1alpha1
kind: Application
metadata: {{name: {name}, namespace: argocd, annotations: {{argocd.argoproj.io/sync-wave: "{wave}"}}}}
spec:
  source: {{repoURL: "https://git.example/acme/platform.git", path: {path}}}
  destination: {{namespace: acme}}
  {extra_spec}
---
"""


def kustomization(name, path, extra_spec=""):
    return f"""\
apiVersion: kustomize.toolkit.fluxcd.io/v1
kind: Kustomization
metadata: {{name: {name}, namespace: flux-system}}
spec:
  sourceRef: {{kind: GitRepository, name: flux-system}}
  path: {path}
  prune: true
  {extra_spec}
---
"""


def helm_release(name, path, extra_spec=""):
    return f"""\
apiVersion: helm.toolkit.fluxcd.io/v2
kind: HelmRelease
metadata: {{name: {name}, namespace: acme}}
spec:
  chart: {{spec: {{chart: {path}, sourceRef: {{kind: GitRepository, name: flux-system}}}}}}
  {extra_spec}
---
"""


def gitops_repository(text, **files):
    """Return a repository with Argo CD or Flux resources in apps.yaml, and a folder for each of `files`."""
    return Repository({"apps.yaml": text, **{f"{name}/all.yaml": pem for name, pem in files.items()}}, ("apps.yaml",))


SELF_HEAL_POLICY = "syncPolicy: {automated: {selfHeal: true}, syncOptions: [RespectIgnoreDifferences=true]}"
IGNORE_CA_BUNDLE_DIFFERENCES = (
    "ignoreDifferences: [{group: admissionregistration.k8s.io, kind: '*', "
    "jqPathExpressions: ['.webhooks[]?.clientConfig.caBundle']}]"
)
WIDGET = "{apiVersion: acme.example/v1, kind: Widget, metadata: {name: first, namespace: acme}}"
INTERCEPTS_PODS = BASE_INSTALL.edited(
    match_resource("pods"), add_webhook_field(EXCLUDE_NAMESPACES % "acme, kube-system")
)
TWO_REPLICAS = ("replicas: 1", "replicas: 2")
ZONE_ANTI_AFFINITY = (
    "      containers:",
    "      affinity: {podAntiAffinity: {requiredDuringSchedulingIgnoredDuringExecution: "
    "[{labelSelector: {matchLabels: {app: gate}}, topologyKey: topology.kubernetes.io/zone}]}}\n      containers:",
)
_NO_SURGE = ("  replicas: 2", "  replicas: 2\n  strategy: {rollingUpdate: {maxSurge: 0, maxUnavailable: 1}}")
_IN_ONE_WAVE = (('sync-wave: "1"', 'sync-wave: "0"'), ('sync-wave: "2"', 'sync-wave: "0"'))
_LATE_CERTIFICATE = (
    "kind: Certificate\nmetadata: {name: gate, namespace: gate",
    'kind: Certificate\nmetadata: {name: gate, namespace: gate, annotations: {argocd.argoproj.io/sync-wave: "1"}',
)

_WAVES_IN_ALL_NAMESPACES = SYNC_WAVES.edited(
    ("namespaceSelector: {matchLabels: {gate: enabled}}", EXCLUDE_NAMESPACES % "gate, kube-system")
).with_options(tool="argocd")
_CERTIFICATE_IN_A_HOOK = Repository(
    {
        "chart/Chart.yaml": "{apiVersion: v2, name: gate, version: 0.1.0}",
        "chart/templates/all.yaml": BASE_INSTALL.edited(
            ("Certificate\nmetadata: {", "Certificate\nmetadata: {annotations: {helm.sh/hook: post-install}, ")
        ),
    },
    ("chart",),
)
_SERVICE, _CONFIGURATION = (
    text
    for text in (INSTALLS / BASE_INSTALL.path).read_text().split("---\n")
    if "port: 443" in text or "webhooks:" in text
)
_DROPS_A_WEBHOOK = BASE_INSTALL.upgraded_from(
    BASE_INSTALL.edited(
        ("[gate.acme.svc]", "[gate.acme.svc, old.acme.svc]"),
        add_document(_SERVICE.replace("name: gate", "name: old")),
        add_document(_CONFIGURATION.replace("name: gate", "name: old")),
    )
).edited(("[gate.acme.svc]", "[gate.acme.svc, old.acme.svc]"))

# The unit tests replay the recorded timelines of these faults.
BASIC_FAULTS = {
    "mutual": Fault("deadlock", "error", "restart", MUTUAL_DEADLOCK, (EXCLUDE_POLICY_NAMESPACE,)),
    "waves": Fault("install-race", "error", "cold-start", SYNC_WAVES, SYNC_WAVES.with_options(tool="argocd")),
    "depends-on": Fault(
        "install-race",
        "warning",
        "cold-start",
        gitops_repository(
            kustomization("gate", "gate") + kustomization("widgets", "widgets", "dependsOn: [{name: gate}]"),
            gate=BASE_INSTALL,
            widgets=WIDGET,
        ),
        gitops_repository(
            kustomization("gate", "gate", "wait: true")
            + kustomization("widgets", "widgets", "dependsOn: [{name: gate}]"),
            gate=BASE_INSTALL,
            widgets=WIDGET,
        ),
    ),
}

EXTRA_FAULTS = {
    "mutual-outage": Fault("deadlock", "error", "outage", MUTUAL_DEADLOCK, (EXCLUDE_POLICY_NAMESPACE,)),
    "self-heal": Fault(
        "drift-fight",
        "warning",
        "cold-start",
        gitops_repository(application("gate", "gate", SELF_HEAL_POLICY), gate=PLACEHOLDER_CA_BUNDLE),
        gitops_repository(
            application("gate", "gate", f"{SELF_HEAL_POLICY}\n  {IGNORE_CA_BUNDLE_DIFFERENCES}"),
            gate=PLACEHOLDER_CA_BUNDLE,
        ),
    ),
    "ring": Fault(
        "deadlock",
        "error",
        "restart",
        repository_of_releases(
            one=pod_webhook_release("one", "two"),
            two=pod_webhook_release("two", "three", kind="Mutating"),
            three=pod_webhook_release("three", "four"),
            four=pod_webhook_release("four", "one", "five"),
        ),
        repository_of_releases(
            one=pod_webhook_release("one", "two"),
            two=pod_webhook_release("two", "three", kind="Mutating"),
            three=pod_webhook_release("three", "four"),
            four=pod_webhook_release("four", "five"),
        ),
    ),
    "gates-kube-proxy": Fault(
        "deadlock",
        "error",
        "restart",
        INTERCEPTS_PODS.edited(("acme, kube-system", "acme")),
        INTERCEPTS_PODS,
    ),
    "gates-leases": Fault(
        "deadlock",
        "error",
        "restart",
        BASE_INSTALL.edited(
            (
                "[acme.example], apiVersions: [v1], operations: [CREATE, UPDATE], resources: [widgets]",
                "[coordination.k8s.io], apiVersions: [v1], operations: [CREATE, UPDATE], resources: [leases]",
            )
        ),
        (add_webhook_field(EXCLUDE_NAMESPACES % "kube-system, kube-node-lease"),),
    ),
    "certificate-in-a-later-wave": Fault(
        "install-fails",
        "error",
        "cold-start",
        SYNC_WAVES.edited(_LATE_CERTIFICATE).with_options(tool="argocd"),
        SYNC_WAVES.with_options(tool="argocd"),
    ),
    "one-wave": Fault(
        "install-race",
        "warning",
        "cold-start",
        _WAVES_IN_ALL_NAMESPACES.edited(*_IN_ONE_WAVE),
        _WAVES_IN_ALL_NAMESPACES,
    ),
    "no-lookup": Fault(
        "upgrade-gap",
        "warning",
        "upgrade",
        chart("new-ca-each-upgrade", "good", tool="argocd"),
        chart("new-ca-each-upgrade", "good"),
    ),
    "waits-before-its-hook": Fault(
        "install-fails",
        "error",
        "cold-start",
        _CERTIFICATE_IN_A_HOOK.with_options(tool="flux"),
        _CERTIFICATE_IN_A_HOOK,
    ),
    "flux-interval": Fault(
        "drift-fight", "warning", "cold-start", PLACEHOLDER_CA_BUNDLE.with_options(tool="flux"), (('"Cg=="', '""'),)
    ),
    "flux-dry-run": Fault(
        "self-deadlock",
        "warning",
        "restore",
        BASE_INSTALL.edited(add_document(WIDGET)).with_options(tool="flux"),
        BASE_INSTALL.edited(("", THEN_SEPARATOR + WIDGET)),
    ),
    "not-pruned": Fault(
        "orphaned-webhook",
        "warning",
        "upgrade",
        _DROPS_A_WEBHOOK,
        _DROPS_A_WEBHOOK.with_options(tool="argocd"),
    ),
    "anti-affinity": Fault(
        "rollout-stuck",
        "error",
        "rollout",
        BASE_INSTALL.edited(TWO_REPLICAS, ZONE_ANTI_AFFINITY),
        (_NO_SURGE,),
        nodes=2,
    ),
    "host-port": Fault(
        "rollout-stuck",
        "error",
        "rollout",
        BASE_INSTALL.edited(TWO_REPLICAS, ("containerPort: 9443", "containerPort: 9443, hostPort: 9443")),
        (_NO_SURGE,),
        nodes=2,
    ),
    "one-replica": Fault(
        "node-loss-gap", "warning", "node-loss", INTERCEPTS_PODS, (TWO_REPLICAS, ZONE_ANTI_AFFINITY), nodes=2
    ),
}
