"""Faults of a platform: several releases, a GitOps tool, a restart and more nodes. Each has its control."""

from installs.faults import NOT_ITS_OWN, SOUND, Fault, bad, document, on_the_webhook, rules
from installs.inputs import INSTALLS, LATER, Install, Repository
from installs.release_faults import chart

from hookrace import Release

MUTUAL = bad("mutual-deadlock")
WAVES = Install("cases/sync-waves/good.yaml")
PLACEHOLDER = bad("placeholder-applied-again")
_PARTS = (INSTALLS / MUTUAL.path).read_text().split("---\n")
_SPARING = "operator: NotIn, values: [kube-system, policy]"
SPARES_POLICY = ("values: [kube-system, mesh]", "values: [kube-system, mesh, policy]")


def gate(name, *gated, kind="Validating"):
    """One server in its own namespace, whose webhook takes the pods of the namespaces in `gated`."""
    text = "---\n".join([*_PARTS[:5], _PARTS[10]]).replace(_SPARING, f"operator: In, values: [{', '.join(gated)}]")
    return text.replace("policy", name).replace("Validating", kind)


def platform(**texts):
    return Repository(
        {f"{name}.yaml": each for name, each in texts.items()},
        releases=tuple(Release(name, f"{name}.yaml") for name in texts),
    )


def application(name, path, more="", wave=0):
    return f"""\
apiVersion: argoproj.io/v1alpha1
kind: Application
metadata: {{name: {name}, namespace: argocd, annotations: {{argocd.argoproj.io/sync-wave: "{wave}"}}}}
spec:
  source: {{repoURL: "https://git.example/acme/platform.git", path: {path}}}
  destination: {{namespace: acme}}
  {more}
---
"""


def kustomization(name, path, more=""):
    return f"""\
apiVersion: kustomize.toolkit.fluxcd.io/v1
kind: Kustomization
metadata: {{name: {name}, namespace: flux-system}}
spec:
  sourceRef: {{kind: GitRepository, name: flux-system}}
  path: {path}
  prune: true
  {more}
---
"""


def helm_release(name, path, more=""):
    return f"""\
apiVersion: helm.toolkit.fluxcd.io/v2
kind: HelmRelease
metadata: {{name: {name}, namespace: acme}}
spec:
  chart: {{spec: {{chart: {path}, sourceRef: {{kind: GitRepository, name: flux-system}}}}}}
  {more}
---
"""


def declared(text, **files):
    return Repository({"apps.yaml": text, **{f"{name}/all.yaml": each for name, each in files.items()}}, ("apps.yaml",))


SELF_HEALS = "syncPolicy: {automated: {selfHeal: true}, syncOptions: [RespectIgnoreDifferences=true]}"
IGNORES_THE_BUNDLE = (
    "ignoreDifferences: [{group: admissionregistration.k8s.io, kind: '*', "
    "jqPathExpressions: ['.webhooks[]?.clientConfig.caBundle']}]"
)
WIDGET = "{apiVersion: acme.example/v1, kind: Widget, metadata: {name: first, namespace: acme}}"
ON_PODS = SOUND.edited(rules("pods"), on_the_webhook(NOT_ITS_OWN % "acme, kube-system"))
TWO = ("replicas: 1", "replicas: 2")
APART = (
    "      containers:",
    "      affinity: {podAntiAffinity: {requiredDuringSchedulingIgnoredDuringExecution: "
    "[{labelSelector: {matchLabels: {app: gate}}, topologyKey: topology.kubernetes.io/zone}]}}\n      containers:",
)
_OLD_FIRST = ("  replicas: 2", "  replicas: 2\n  strategy: {rollingUpdate: {maxSurge: 0, maxUnavailable: 1}}")
_IN_ONE_WAVE = (('sync-wave: "1"', 'sync-wave: "0"'), ('sync-wave: "2"', 'sync-wave: "0"'))
_LATE_CERTIFICATE = (
    "kind: Certificate\nmetadata: {name: gate, namespace: gate",
    'kind: Certificate\nmetadata: {name: gate, namespace: gate, annotations: {argocd.argoproj.io/sync-wave: "1"}',
)

_WAVES_FOR_ALL = WAVES.edited(
    ("namespaceSelector: {matchLabels: {gate: enabled}}", NOT_ITS_OWN % "gate, kube-system")
).given(tool="argocd")
_CERTIFICATE_IN_A_HOOK = Repository(
    {
        "chart/Chart.yaml": "{apiVersion: v2, name: gate, version: 0.1.0}",
        "chart/templates/all.yaml": SOUND.edited(
            ("Certificate\nmetadata: {", "Certificate\nmetadata: {annotations: {helm.sh/hook: post-install}, ")
        ),
    },
    ("chart",),
)
_SERVICE, _CONFIGURATION = (
    each for each in (INSTALLS / SOUND.path).read_text().split("---\n") if "port: 443" in each or "webhooks:" in each
)
_DROPS_A_WEBHOOK = SOUND.over(
    SOUND.edited(
        ("[gate.acme.svc]", "[gate.acme.svc, old.acme.svc]"),
        document(_SERVICE.replace("name: gate", "name: old")),
        document(_CONFIGURATION.replace("name: gate", "name: old")),
    )
).edited(("[gate.acme.svc]", "[gate.acme.svc, old.acme.svc]"))

# The unit tests replay the recorded timelines of these.
FIRST = {
    "mutual": Fault("deadlock", "error", "restart", MUTUAL, (SPARES_POLICY,)),
    "waves": Fault("install-race", "error", "cold-start", WAVES, WAVES.given(tool="argocd")),
    "depends-on": Fault(
        "install-race",
        "warning",
        "cold-start",
        declared(
            kustomization("gate", "gate") + kustomization("widgets", "widgets", "dependsOn: [{name: gate}]"),
            gate=SOUND,
            widgets=WIDGET,
        ),
        declared(
            kustomization("gate", "gate", "wait: true")
            + kustomization("widgets", "widgets", "dependsOn: [{name: gate}]"),
            gate=SOUND,
            widgets=WIDGET,
        ),
    ),
}

MORE = {
    "mutual-outage": Fault("deadlock", "error", "outage", MUTUAL, (SPARES_POLICY,)),
    "self-heal": Fault(
        "drift-fight",
        "warning",
        "cold-start",
        declared(application("gate", "gate", SELF_HEALS), gate=PLACEHOLDER),
        declared(application("gate", "gate", f"{SELF_HEALS}\n  {IGNORES_THE_BUNDLE}"), gate=PLACEHOLDER),
    ),
    "ring": Fault(
        "deadlock",
        "error",
        "restart",
        platform(
            one=gate("one", "two"),
            two=gate("two", "three", kind="Mutating"),
            three=gate("three", "four"),
            four=gate("four", "one", "five"),
        ),
        platform(
            one=gate("one", "two"),
            two=gate("two", "three", kind="Mutating"),
            three=gate("three", "four"),
            four=gate("four", "five"),
        ),
    ),
    "gates-kube-proxy": Fault(
        "deadlock",
        "error",
        "restart",
        ON_PODS.edited(("acme, kube-system", "acme")),
        ON_PODS,
    ),
    "gates-leases": Fault(
        "deadlock",
        "error",
        "restart",
        SOUND.edited(
            (
                "[acme.example], apiVersions: [v1], operations: [CREATE, UPDATE], resources: [widgets]",
                "[coordination.k8s.io], apiVersions: [v1], operations: [CREATE, UPDATE], resources: [leases]",
            )
        ),
        (on_the_webhook(NOT_ITS_OWN % "kube-system"),),
    ),
    "certificate-in-a-later-wave": Fault(
        "install-fails",
        "error",
        "cold-start",
        WAVES.edited(_LATE_CERTIFICATE).given(tool="argocd"),
        WAVES.given(tool="argocd"),
    ),
    "one-wave": Fault(
        "install-race",
        "warning",
        "cold-start",
        _WAVES_FOR_ALL.edited(*_IN_ONE_WAVE),
        _WAVES_FOR_ALL,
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
        _CERTIFICATE_IN_A_HOOK.given(tool="flux"),
        _CERTIFICATE_IN_A_HOOK,
    ),
    "flux-interval": Fault("drift-fight", "warning", "cold-start", PLACEHOLDER.given(tool="flux"), (('"Cg=="', '""'),)),
    "flux-dry-run": Fault(
        "self-deadlock",
        "warning",
        "restore",
        SOUND.edited(document(WIDGET)).given(tool="flux"),
        SOUND.edited(("", LATER + WIDGET)),
    ),
    "not-pruned": Fault(
        "orphaned-webhook",
        "warning",
        "upgrade",
        _DROPS_A_WEBHOOK,
        _DROPS_A_WEBHOOK.given(tool="argocd"),
    ),
    "anti-affinity": Fault(
        "rollout-stuck",
        "error",
        "rollout",
        SOUND.edited(TWO, APART),
        (_OLD_FIRST,),
        nodes=2,
    ),
    "host-port": Fault(
        "rollout-stuck",
        "error",
        "rollout",
        SOUND.edited(TWO, ("containerPort: 9443", "containerPort: 9443, hostPort: 9443")),
        (_OLD_FIRST,),
        nodes=2,
    ),
    "one-replica": Fault("node-loss-gap", "warning", "node-loss", ON_PODS, (TWO, APART), nodes=2),
}
