"""Where Argo CD differs from a plain `kubectl apply`. The expected results were read from Argo CD's source."""

import pytest
from e2e.check_command import check_all
from installs.faults import BASE_INSTALL, add_document
from installs.inputs import Repository, Run
from installs.platform_faults import IGNORE_CA_BUNDLE_DIFFERENCES, WIDGET, application, gitops_repository

from hookrace.core import events
from hookrace.core.result import typed_timeline

OPTIONS = "argocd.argoproj.io/sync-options"
WAVE = "argocd.argoproj.io/sync-wave"
BY_ARGO_CD = BASE_INSTALL.with_options(tool="argocd")
LAST_WAVE = (
    f"{{apiVersion: v1, kind: ConfigMap, metadata: {{name: last, namespace: acme, annotations: {{{WAVE}: '2'}}}}}}"
)
CONSTRAINT_TEMPLATE = """\
apiVersion: templates.gatekeeper.sh/v1
kind: ConstraintTemplate
metadata: {name: requiredlabels}
spec: {crd: {spec: {names: {kind: RequiredLabels}}}}
"""
API_SERVICE = f"""\
apiVersion: apiregistration.k8s.io/v1
kind: APIService
metadata: {{name: v1.stats.acme.example, annotations: {{{WAVE}: "%d", cert-manager.io/inject-ca-from: acme/gate}}}}
spec:
  group: stats.acme.example
  version: v1
  groupPriorityMinimum: 100
  versionPriority: 100
  service: {{name: gate, namespace: acme}}
"""
AUTOSCALER = f"""\
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata: {{name: gate, namespace: acme, annotations: {{{WAVE}: "%d"}}}}
spec: {{scaleTargetRef: {{apiVersion: apps/v1, kind: Deployment, name: gate}}, maxReplicas: 2}}
"""
PRE_SYNC_JOB = """\
apiVersion: batch/v1
kind: Job
metadata: {name: prepare, namespace: acme, annotations: {argocd.argoproj.io/hook: PreSync}}
spec: {template: {spec: {restartPolicy: Never, containers: [{name: main, image: example.invalid/prepare:1}]}}}
"""


def cold_start(*documents):
    return Run(BY_ARGO_CD.edited(*map(add_document, documents)), "cold-start")


def constraints(annotations):
    return [
        "apiVersion: constraints.gatekeeper.sh/v1beta1\nkind: RequiredLabels\n"
        f"metadata: {{name: {name}, annotations: {{{annotations}}}}}"
        for name in ("owner", "team")
    ]


def certificate_with(annotations):
    edit = ("Certificate\nmetadata: {", f"Certificate\nmetadata: {{annotations: {{{annotations}}}, ")
    return Run(BY_ARGO_CD.edited(edit), "cold-start")


def binding_upgrade(options):
    def bound_to(role):
        return BY_ARGO_CD.edited(
            add_document(
                "apiVersion: rbac.authorization.k8s.io/v1\nkind: RoleBinding\n"
                f"metadata: {{name: gate, namespace: acme, annotations: {{{OPTIONS}: '{options}'}}}}\n"
                f"roleRef: {{apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: {role}}}\n"
                "subjects: [{kind: ServiceAccount, name: default, namespace: acme}]"
            )
        )

    return Run(bound_to("edit").upgraded_from(bound_to("view")), "upgrade")


def immutable_upgrade(application_options, own_options):
    files = {}
    for version in ("old", "new"):
        files[f"{version}.yaml"] = application("gate", version, f"syncPolicy: {{syncOptions: [{application_options}]}}")
        files[f"{version}/all.yaml"] = BASE_INSTALL.edited(
            add_document(
                f"apiVersion: v1\nkind: ConfigMap\nimmutable: true\ndata: {{version: {version}}}\n"
                f"metadata: {{name: fixed, namespace: acme, annotations: {{{OPTIONS}: '{own_options}'}}}}"
            )
        )
    return Run(Repository(files, ("new.yaml",), options={"from_": ["old.yaml"]}), "upgrade")


def placeholder_upgrade(options):
    spec = f"syncPolicy: {{automated: {{}}, syncOptions: [{options}]}}\n  {IGNORE_CA_BUNDLE_DIFFERENCES}"
    install = BASE_INSTALL.edited(("path: /check}}", "path: /check}, caBundle: Cg==}"))
    return Run(gitops_repository(application("gate", "gate", spec), gate=install), "upgrade")


INSTALLS = {
    "api-service-before-its-server": cold_start(API_SERVICE % -1),
    "autoscaler-before-its-target": cold_start(AUTOSCALER % -1),
    "both-after-the-server": cold_start(API_SERVICE % 1, AUTOSCALER % 1, LAST_WAVE),
    "constraints-beside-their-template": cold_start(CONSTRAINT_TEMPLATE, *constraints(f"{WAVE}: '1'")),
    "constraints-without-a-dry-run": cold_start(
        CONSTRAINT_TEMPLATE, *constraints(f"{WAVE}: '1', {OPTIONS}: SkipDryRunOnMissingResource=true")
    ),
    "skipped-hook": certificate_with("argocd.argoproj.io/hook: Skip, helm.sh/hook: pre-install"),
    "misspelt-hook": Run(
        certificate_with("argocd.argoproj.io/hook: Presync, helm.sh/hook: pre-install").install.edited(
            ("Issuer\nmetadata: {", "Issuer\nmetadata: {annotations: {helm.sh/hook: pre-install}, ")
        ),
        "cold-start",
    ),
    "retried": cold_start(PRE_SYNC_JOB, WIDGET.replace("first", "zebra")),  # Argo CD sorts these kinds by name.
}
UPGRADES = {
    "binding-applied-server-side": binding_upgrade("ServerSideApply=true"),
    "binding-reconciled": binding_upgrade(""),
    "force-on-the-application": immutable_upgrade("Force=true", "Replace=true"),
    "force-on-the-object": immutable_upgrade("", "Force=true,Replace=true"),
    "everything-applied": placeholder_upgrade(""),
    "only-out-of-sync-applied": placeholder_upgrade("ApplyOutOfSyncOnly=true"),
}


@pytest.fixture(scope="module")
def installed(tmp_path_factory):
    return check_all(INSTALLS, tmp_path_factory.mktemp("inputs"), "argocd-installs")


@pytest.fixture(scope="module")
def upgraded(tmp_path_factory):
    return check_all(UPGRADES, tmp_path_factory.mktemp("inputs"), "argocd-upgrades")


@pytest.mark.parametrize(
    ("failing", "blamed", "control"),
    [
        ("api-service-before-its-server", "APIService/v1.stats.acme.example", "both-after-the-server"),
        ("autoscaler-before-its-target", "HorizontalPodAutoscaler/gate", "both-after-the-server"),
        ("constraints-beside-their-template", "RequiredLabels/owner", "constraints-without-a-dry-run"),
    ],
)
def test_a_first_sync_that_cannot_finish_is_an_error(installed, failing, blamed, control):
    assert installed[failing].only_finding("install-fails").webhook == blamed
    assert installed[control].ids("error") == set()


def test_a_first_sync_runs_helms_hook_unless_a_valid_hook_of_argo_cd_hides_it(installed):
    assert [installed[name].ids("error") for name in ("skipped-hook", "misspelt-hook")] == [{"missing-object"}, set()]


def test_a_first_sync_that_is_retried_runs_its_pre_sync_hook_again(installed):
    (variant,) = installed["retried"].variants
    pods = typed_timeline(variant).events(events.PodCreated)
    assert len([pod for pod in pods if pod.owner == "Job/prepare"]) > 1
    assert installed["retried"].only_finding("install-race").severity == "warning"


@pytest.mark.parametrize(
    ("failing", "finding", "control"),
    [
        ("binding-applied-server-side", "upgrade-fails", "binding-reconciled"),
        ("force-on-the-application", "upgrade-fails", "force-on-the-object"),
        ("everything-applied", "upgrade-gap", "only-out-of-sync-applied"),
    ],
)
def test_sync_options_decide_whether_an_upgrade_works(upgraded, failing, finding, control):
    assert [upgraded[name].ids("warning") for name in (failing, control)] == [{finding}, set()]


def test_a_post_delete_hook_outlives_its_application(tmp_path):
    def uninstall(hook_events):
        edit = ("annotations: {cert-manager.io/", f"annotations: {{helm.sh/hook: '{hook_events}', cert-manager.io/")
        return Run(BY_ARGO_CD.edited(edit), "uninstall")

    runs = {"post-delete": uninstall("post-install,post-delete"), "post-sync-only": uninstall("post-install")}
    checked = check_all(runs, tmp_path, "argocd-deletions")
    assert [checked[name].ids("warning") for name in runs] == [{"orphaned-webhook"}, set()]
