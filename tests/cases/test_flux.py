"""The Flux stand-ins against the real controllers.

The results for the inputs in faults/flux are those of kustomize-controller v1.9.4 and helm-controller v1.6.2.
test_gitops_order.py has two-barrier, two-wait and ks-sops, and test_certificates.py has ks-drop-entry.
"""

from pathlib import Path

import pytest
from e2e.check_command import check_all
from e2e.outcome_queries import events
from installs.inputs import Repository, Run

from hookrace.stand_ins.pki import GeneratorCa

FAULTS = Path(__file__).parents[1] / "faults"
DECLARATION, OBJECTS, TEMPLATE = "cluster/flux.yaml", "app/all.yaml", "chart/templates/all.yaml"
RACE_THAT_FLUX_RETRIES, RACE_THAT_STALLS = ("install-race", "warning"), ("install-race", "error")
DRIFT_FIGHT = ("drift-fight", "warning")
CONSTRAINT_TEMPLATE = """---
apiVersion: templates.gatekeeper.sh/v1
kind: ConstraintTemplate
metadata: {name: requiredlabels}
spec: {crd: {spec: {names: {kind: RequiredLabels}}}}
"""
CONSTRAINT = "---\n{apiVersion: constraints.gatekeeper.sh/v1beta1, kind: RequiredLabels, metadata: {name: owner}}\n"


def flux_input(name, *edits, more_files=None):
    """Each edit has a file, its old text (empty to append) and its new text. `old` has the earlier version."""
    folder = FAULTS / "flux" / name
    files = {file.relative_to(folder).as_posix(): file.read_text() for file in folder.rglob("*.*")}
    files |= more_files or {}
    for file, old, new in edits:
        assert old in files[file], f"{file} has no {old!r}"
        files[file] = files[file].replace(old, new) if old else files[file] + new
    options = {"from_": "old/cluster"} if "old/cluster/flux.yaml" in files else {}
    return Repository(files, ("cluster",), options=options)


def runs_of(situation, *names):
    return {name: Run(flux_input(name), situation) for name in names}


def severities(checked):
    """Return the id and the severity of each warning and error. Every webhook must have been tested."""
    assert all(webhook.exercised for webhook in checked.webhooks)
    return sorted((finding.id, finding.severity) for finding in checked.findings_at_least("warning"))


@pytest.fixture(scope="module")
def kustomization_installs(tmp_path_factory):
    runs = runs_of("cold-start", "ks-plain", "ks-self", "two-unordered", "two-depends")
    runs |= runs_of("cold-start", "ks-placeholder", "ks-empty-bundle", "ks-placeholder-ignored")
    return check_all(runs, tmp_path_factory.mktemp("inputs"), "flux")


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("ks-plain", []),
        ("ks-self", []),
        ("two-unordered", [RACE_THAT_FLUX_RETRIES]),
        ("two-depends", [RACE_THAT_FLUX_RETRIES]),
        ("ks-placeholder", [DRIFT_FIGHT]),
        ("ks-empty-bundle", []),
        ("ks-placeholder-ignored", []),
    ],
)
def test_the_install_of_a_kustomization(kustomization_installs, name, expected):
    assert severities(kustomization_installs[name]) == expected


@pytest.fixture(scope="module")
def helm_release_installs(tmp_path_factory):
    runs = runs_of("cold-start", "hr-plain", "hr-self", "hr-self-retry-on-failure", "hr-self-retry-both")
    runs |= runs_of("cold-start", "hr-placeholder", "hr-placeholder-drift")
    return check_all(runs, tmp_path_factory.mktemp("inputs"), "flux")


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("hr-plain", []),
        ("hr-self", [RACE_THAT_STALLS]),
        ("hr-self-retry-on-failure", [RACE_THAT_STALLS]),
        ("hr-self-retry-both", [RACE_THAT_FLUX_RETRIES]),
        ("hr-placeholder", []),
        ("hr-placeholder-drift", [DRIFT_FIGHT]),
    ],
)
def test_the_install_of_a_helm_release(helm_release_installs, name, expected):
    assert severities(helm_release_installs[name]) == expected


@pytest.fixture(scope="module")
def uninstalls(tmp_path_factory):
    names = ["ks-finalizer", "ks-finalizer-kept", "hr-finalizer", "hr-finalizer-kept", "hr-gates-own-delete"]
    return check_all(runs_of("uninstall", *names), tmp_path_factory.mktemp("inputs"), "flux")


@pytest.mark.parametrize("name", ["ks-finalizer", "hr-finalizer", "hr-gates-own-delete"])
def test_an_uninstall_removes_everything(uninstalls, name):
    assert severities(uninstalls[name]) == []


@pytest.mark.parametrize("name", ["ks-finalizer-kept", "hr-finalizer-kept"])
def test_a_finalizer_stays_if_the_webhook_configuration_is_kept(uninstalls, name):
    assert uninstalls[name].ids("error") == {"stuck-uninstall"}


def hook(event):
    metadata = f"{{name: {event}, annotations: {{helm.sh/hook: {event}}}}}"
    return f"---\n{{apiVersion: v1, kind: ConfigMap, metadata: {metadata}}}\n"


def helm_commands(checked):
    """Return the verbs of the Helm commands after the last install. No typed field has them."""
    actions = [action.text.split() for action in events(checked.variants[0], "action")]
    verbs = [words[1] for words in actions if words[0] == "helm"]
    return verbs[len(verbs) - verbs[::-1].index("install") :]


@pytest.fixture(scope="module")
def upgrades(tmp_path_factory):
    dropped_webhook = (FAULTS / "flux/ks-drop-entry/old" / OBJECTS).read_text().partition("- name: extra.")
    second_webhook = "".join(dropped_webhook[1:]).replace("ks-drop-entry", "hr-rollback-default")
    drops_a_webhook = flux_input(
        "hr-rollback-default",
        (f"old/{TEMPLATE}", "webhooks:\n", f"webhooks:\n{second_webhook}"),
    )
    client_side = "  install: {serverSideApply: false}\n  rollback: {force: true}\n"
    client_side_rollback = flux_input(
        "hr-rollback",
        *((file, "", client_side) for file in (DECLARATION, f"old/{DECLARATION}")),
        (TEMPLATE, "", hook("post-delete")),
        (f"old/{TEMPLATE}", "", hook("post-rollback")),
    )
    runs = runs_of("interrupted", "hr-rollback", "hr-rollback-default") | runs_of("upgrade", "ks-force")
    runs["ks-without-force"] = Run(flux_input("ks-force", (DECLARATION, "force: true", "force: false")), "upgrade")
    runs["hr-drop-entry"] = Run(drops_a_webhook, "upgrade")
    runs["hr-client-side"] = Run(client_side_rollback, "interrupted")
    runs["hr-adopts"] = Run(migration_to_a_helm_release(), "upgrade")
    runs["hr-does-not-adopt"] = Run(migration_to_a_helm_release("  install: {disableTakeOwnership: true}\n"), "upgrade")
    return check_all(runs, tmp_path_factory.mktemp("inputs"), "flux")


def migration_to_a_helm_release(more_spec=""):
    """The earlier version applies the chart's objects with a Kustomization."""
    kustomization = (FAULTS / "flux/ks-plain" / DECLARATION).read_text()
    namespace = (FAULTS / "flux/hr-plain" / DECLARATION).read_text().partition("---\n")[0]
    earlier = {
        f"old/{DECLARATION}": f"{namespace}---\n"
        + kustomization.replace("name: ks-plain,", "name: gate,").replace("./app", "./old/app"),
        f"old/{OBJECTS}": (FAULTS / "flux/hr-plain" / TEMPLATE).read_text(),
    }
    return flux_input("hr-plain", (DECLARATION, "", more_spec), more_files=earlier)


@pytest.mark.parametrize(("passing", "failing"), [("ks-force", "ks-without-force"), ("hr-adopts", "hr-does-not-adopt")])
def test_an_upgrade_needs_force_for_a_new_role_ref_and_ownership_for_a_migration(upgrades, passing, failing):
    assert [upgrades[name].ids("error") for name in (passing, failing)] == [set(), {"upgrade-fails"}]


def test_an_upgrade_of_a_chart_fails_when_it_drops_an_injected_webhook(upgrades):
    assert "sideEffects: Required value" in upgrades["hr-drop-entry"].only_finding("upgrade-fails").summary


@pytest.mark.parametrize(
    ("name", "recovery"),
    [("hr-rollback", "rollback"), ("hr-client-side", "rollback"), ("hr-rollback-default", "upgrade")],
)
def test_a_failed_upgrade_is_rolled_back_only_with_remediation(upgrades, name, recovery):
    assert (upgrades[name].ids("error"), helm_commands(upgrades[name])) == (set(), ["upgrade", recovery])


def with_encrypted_certificate():
    """The server's certificate is in a Secret that SOPS has encrypted, and its CA is written in the caBundle."""
    secret = (FAULTS / "flux/ks-sops/app/secret.yaml").read_text()
    value = next(line for line in secret.splitlines(keepends=True) if line.startswith("  k: "))
    namespace, issuer, certificate, *_ = (FAULTS / "flux/ks-sops" / OBJECTS).read_text().split("---\n")
    return flux_input(
        "ks-sops",
        ("app/secret.yaml", "metadata: {name: s,", "type: kubernetes.io/tls\nmetadata: {name: gate-tls,"),
        ("app/secret.yaml", value, value.replace("k:", "tls.crt:", 1) + value.replace("k:", "tls.key:", 1)),
        (OBJECTS, f"{namespace}---\n{issuer}---\n{certificate}", namespace),
        (OBJECTS, ", annotations: {cert-manager.io/inject-ca-from: ks-sops/gate}", ""),
        (OBJECTS, "path: /gate}", f"path: /gate}}, caBundle: {GeneratorCa().bundle}"),
    )


@pytest.fixture(scope="module")
def edited_kustomizations(tmp_path_factory):
    role = "---\n{apiVersion: rbac.authorization.k8s.io/v1, kind: Role, metadata: {name: a}, rule: [misspelt]}"
    misplaced_field = (OBJECTS, "        imagePullPolicy", "        serviceAccountName: gate\n        imagePullPolicy")
    only_the_service = "healthChecks: [{apiVersion: v1, kind: Service, name: gate, namespace: two-wait}]"
    inputs = {
        "unknown-fields": flux_input("ks-plain", misplaced_field, (OBJECTS, "", role)),
        "waits-for-a-service": flux_input("two-wait", (DECLARATION, "wait: true", only_the_service)),
        "constraint-beside-template": flux_input("two-wait", ("user/all.yaml", "", CONSTRAINT_TEMPLATE + CONSTRAINT)),
        "constraint-after-template": flux_input(
            "two-wait", ("guard/all.yaml", "", CONSTRAINT_TEMPLATE), ("user/all.yaml", "", CONSTRAINT)
        ),
    }
    runs = {name: Run(repository, "cold-start") for name, repository in inputs.items()}
    runs["encrypted-certificate"] = Run(with_encrypted_certificate(), "cold-start,upgrade,rollout")
    return check_all(runs, tmp_path_factory.mktemp("inputs"), "flux")


def rejected_objects(checked):
    assert checked.ids("error") <= {"install-fails"}
    return [rejection.subject for rejection in events(checked.variants[0], "object-rejected")]


def test_an_unknown_field_fails_only_in_a_kind_that_flux_sends_as_written(edited_kustomizations):
    assert rejected_objects(edited_kustomizations["unknown-fields"]) == ["Role/a"]
    assert severities(edited_kustomizations["unknown-fields"]) == [("install-fails", "error")]


def test_a_health_check_of_a_service_does_not_wait_for_the_server(edited_kustomizations):
    """The control is two-wait in test_gitops_order.py."""
    assert severities(edited_kustomizations["waits-for-a-service"]) == [RACE_THAT_FLUX_RETRIES]


def test_an_object_cannot_be_applied_with_the_object_that_defines_its_kind(edited_kustomizations):
    assert rejected_objects(edited_kustomizations["constraint-beside-template"]) == ["RequiredLabels/owner"]
    assert edited_kustomizations["constraint-beside-template"].ids("error") == {"install-fails"}
    assert severities(edited_kustomizations["constraint-after-template"]) == []


def test_an_encrypted_serving_certificate_is_no_fault(edited_kustomizations):
    """The control, a Secret with an unencrypted placeholder, is in the unit tests."""
    assert severities(edited_kustomizations["encrypted-certificate"]) == []


def test_an_upgrade_that_its_new_webhook_refuses_passes_only_with_retry_on_failure(tmp_path):
    """The earlier version has the chart's CRD, and none of its templates."""
    folder = FAULTS / "flux/hr-self"
    earlier = {f"old/{file}": (folder / file).read_text() for file in ("chart/Chart.yaml", "chart/crds/widgets.yaml")}
    earlier[f"old/{TEMPLATE}"] = "{apiVersion: v1, kind: ConfigMap, metadata: {name: settings}}"
    earlier[f"old/{DECLARATION}"] = (folder / DECLARATION).read_text().replace("./chart", "./old/chart")
    settings = {"default": "", "retries": "  upgrade: {strategy: {name: RetryOnFailure}}\n"}
    runs = {
        f"hr-upgrade-{name}": Run(flux_input("hr-self", (DECLARATION, "", spec), more_files=earlier), "upgrade")
        for name, spec in settings.items()
    }
    checked = check_all(runs, tmp_path, "flux")
    assert [checked[name].ids("error") for name in runs] == [{"upgrade-fails"}, set()]
