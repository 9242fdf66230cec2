"""Which object a failed install is blamed on."""

import pytest
from installs.faults import BASE_INSTALL, add_document
from installs.inputs import THEN_SEPARATOR, Install, Repository
from installs.platform_faults import WIDGET, application, helm_release
from unit.checks.replay import found_in, in_order, phase

from hookrace.core import events, phases

NAMESPACE_LAST = Install("../faults/broken-but-green/nslast.yaml")
UNKNOWN_KIND = 'no matches for kind "Widget" in version "a/v1"'


def install_failures(subject, *observed):
    shown = found_in(in_order(events.Action(text="the install begins"), *observed), subject)
    return [finding for finding in shown if finding.id == "install-fails"]


def about(document):
    return {
        "file": document.file,
        "line": document.line,
        "release": document.origin.release,
        **events.about(document.obj),
    }


@pytest.mark.parametrize(
    ("install", "blamed"),
    [
        (NAMESPACE_LAST, ["Namespace/nslast"]),
        (NAMESPACE_LAST.with_options(tool="kubectl-server-side"), ["Namespace/nslast"]),
        (NAMESPACE_LAST.with_options(tool="argocd"), []),
        (NAMESPACE_LAST.with_options(tool="flux"), []),
        (BASE_INSTALL, []),
        (BASE_INSTALL.edited(add_document(WIDGET)), ["CustomResourceDefinition/widgets.acme.example"]),
        (BASE_INSTALL.edited(("", THEN_SEPARATOR + WIDGET)), []),
        (BASE_INSTALL.edited(add_document(WIDGET)).with_options(tool="flux"), []),
    ],
)
def test_only_kubectl_fails_on_the_order_of_the_files(install, blamed, tmp_path):
    assert [finding.webhook for finding in install_failures(install.read(tmp_path))] == blamed


@pytest.mark.parametrize(("name", "blamed"), [("", ["Widget/first"]), (phases.RESTORE, []), (phases.UNINSTALL, [])])
def test_only_a_first_install_that_needs_a_second_try_fails(name, blamed, tmp_path):
    subject = BASE_INSTALL.edited(("", THEN_SEPARATOR + WIDGET)).read(tmp_path)
    widget = about(subject.install.documents[-1])
    failure = events.ToolFailed(tool="kubectl apply", reason="kind-not-served", error=UNKNOWN_KIND, **widget)
    assert [finding.webhook for finding in install_failures(subject, phase(name), failure)] == blamed


@pytest.mark.parametrize(("bundle", "have_patches"), [("Cg==", [True]), ('""', [False, False])])
def test_a_placeholder_in_a_crd_is_one_finding_for_all_its_objects(bundle, have_patches, tmp_path):
    second = WIDGET.replace("name: first", "name: second, annotations: {helm.sh/hook: post-install}")
    install = Install("../faults/hook-object-of-a-new-kind/bad").edited(("Cg==", bundle), add_document(second))
    subject = install.read(tmp_path)
    widgets = [widget for widget in subject.install.documents if widget.ref.kind == "Widget"]
    shown = install_failures(
        subject, *(events.ObjectRejected(error=UNKNOWN_KIND, **about(widget)) for widget in widgets)
    )
    assert [bool(finding.patch) for finding in shown] == have_patches


@pytest.mark.parametrize(("tool", "finding_count"), [("argocd", 1), ("flux", 2)])
def test_the_unknown_kinds_that_stop_one_sync_are_one_finding(tool, finding_count, tmp_path):
    foreign = [WIDGET.replace("acme.example", "other.test").replace("first", name) for name in ("first", "second")]
    subject = BASE_INSTALL.edited(*map(add_document, foreign)).with_options(tool=tool).read(tmp_path)
    widgets = [widget for widget in subject.install.documents if widget.ref.kind == "Widget"]
    rejections = [events.ObjectRejected(error=UNKNOWN_KIND, **about(widget)) for widget in widgets]
    assert len(install_failures(subject, *rejections)) == finding_count


@pytest.mark.parametrize("failed", ["by-flux", "by-argo"])
def test_a_rejection_belongs_to_its_own_release_of_a_chart(failed, tmp_path):
    files = {
        "apps.yaml": application("by-argo", "chart") + helm_release("by-flux", "chart"),
        "gate.yaml": BASE_INSTALL,
        "chart/Chart.yaml": "{apiVersion: v2, name: settings, version: 0.1.0}",
        "chart/templates/all.yaml": WIDGET.replace("name: first", "name: {{ .Release.Name }}"),
    }
    subject = Repository(files, ("gate.yaml", "apps.yaml")).read(tmp_path)
    (rejected,) = [settings for settings in subject.install.documents if settings.ref.name == failed]
    (finding,) = install_failures(subject, events.ObjectRejected(error="invalid", **about(rejected)))
    assert finding.release == failed


def test_a_version_that_the_crd_does_not_serve_has_one_key_whether_it_stalls_a_sync_or_is_rejected(tmp_path):
    install = BASE_INSTALL.edited(add_document(WIDGET.replace("/v1", "/v0"))).with_options(tool="argocd")
    subject = install.read(tmp_path)
    (widget,) = subject.install.manifest.of_kind("Widget")
    (rejected,) = install_failures(subject, events.ObjectRejected(error=UNKNOWN_KIND, **about(widget)))
    stall = events.SyncStalled(error=UNKNOWN_KIND, program="Argo CD", where="wave 0", **about(widget))
    (stalled,) = install_failures(subject, stall, events.DeadlineMissed(reason=events.GITOPS_SYNC_STALLED))
    assert (stalled.key, stalled.fix) == (rejected.key, rejected.fix)
