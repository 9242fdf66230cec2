"""Which object a failed install is blamed on, and which tools would have tried again."""

import math

import pytest
from e2e.faults import SOUND, bad, document
from e2e.platforms import WIDGET, application, declared, helm_release
from e2e.releases import chart
from e2e.together import LATER, Install, Repository
from unit.checks.test_jobs import exits
from unit.samples import obj

from hookrace.checks.findings import shown_by
from hookrace.core import events
from hookrace.core.errors import InputError
from hookrace.installers.apply_errors import refusals_in
from hookrace.installers.apply_status import location_of, rejection_of
from hookrace.lab.jobs import why_it_keeps_failing
from hookrace.manifests.manifest import Document

NAMESPACE_LAST = Install("../faults/broken-but-green/nslast.yaml")
NO_MATCHES = (
    "Error: INSTALLATION FAILED: failed post-install: unable to build kubernetes object for post-install hook a.yaml: "
    'resource mapping not found for name: "first" namespace: "acme" from "": '
    'no matches for kind "Widget" in version "a/v1"'
)


def install_failures(subject, *observed):
    timeline = [event.as_event() for event in (events.Action(text="the install begins"), *observed)]
    return [finding for finding in shown_by(timeline, subject) if finding.id == "install-fails"]


@pytest.mark.parametrize(
    ("install", "blamed"),
    [
        (NAMESPACE_LAST, ["Namespace/nslast"]),
        (NAMESPACE_LAST.given(tool="kubectl-server-side"), ["Namespace/nslast"]),
        (NAMESPACE_LAST.given(tool="argocd"), []),
        (NAMESPACE_LAST.given(tool="flux"), []),
        (SOUND, []),
        (SOUND.edited(document(WIDGET)), ["CustomResourceDefinition/widgets.acme.example"]),
        (SOUND.edited(("", LATER + WIDGET)), []),
        (SOUND.edited(document(WIDGET)).given(tool="flux"), []),
    ],
)
def test_only_kubectl_fails_on_the_order_of_the_files(install, blamed, tmp_path):
    assert [finding.webhook for finding in install_failures(install.read(tmp_path))] == blamed


@pytest.mark.parametrize(("verb", "blamed"), [("other", ["Widget/first"]), ("restore", []), ("uninstall", [])])
def test_only_a_first_install_that_needs_a_second_try_fails(verb, blamed, tmp_path):
    subject = SOUND.edited(("", LATER + WIDGET)).read(tmp_path)
    widget = location_of(subject.installable.documents[-1])
    failure = events.ToolFailed(tool="kubectl apply", reason="kind-not-served", error=NO_MATCHES, **widget)
    assert [finding.webhook for finding in install_failures(subject, events.Action(verb=verb), failure)] == blamed


def test_a_kind_that_is_not_served_is_not_blamed_on_the_namespace():
    objects = (
        obj("v1", "Namespace", "acme"),
        obj("a/v1", "Widget", "other", "acme"),
        obj("a/v1", "Widget", "first", "acme"),
    )
    documents = [Document(made, "chart", line) for line, made in enumerate(objects)]
    assert [refusal.document for refusal in refusals_in(NO_MATCHES, documents)] == [documents[2]]


@pytest.mark.parametrize(("bundle", "count", "words"), [("Cg==", 1, "is a placeholder"), ('""', 2, "rejects it")])
def test_a_placeholder_in_a_crd_is_one_finding_for_all_its_objects(bundle, count, words, tmp_path):
    second = WIDGET.replace("name: first", "name: second, annotations: {helm.sh/hook: post-install}")
    install = Install("../faults/hook-object-of-a-new-kind/bad").edited(("Cg==", bundle), document(second))
    subject = install.read(tmp_path)
    widgets = [widget for widget in subject.installable.documents if widget.ref.kind == "Widget"]
    found = install_failures(subject, *(rejection_of(widget, NO_MATCHES) for widget in widgets))
    assert [words in finding.summary for finding in found] == [True] * count


@pytest.mark.parametrize("failed", ["by-flux", "by-argo"])
def test_a_rejection_belongs_to_its_own_release_of_a_chart(failed, tmp_path):
    apps = application("by-argo", "chart") + helm_release("by-flux", "chart")
    files = {
        "apps.yaml": apps,
        "gate.yaml": SOUND,
        "chart/Chart.yaml": "{apiVersion: v2, name: settings, version: 0.1.0}",
        "chart/templates/all.yaml": "{apiVersion: v1, kind: ConfigMap, metadata: {name: '{{ .Release.Name }}'}}",
    }
    subject = Repository(files, ("gate.yaml", "apps.yaml")).read(tmp_path)
    (rejected,) = [settings for settings in subject.installable.documents if settings.ref.name == failed]
    assert [finding.release for finding in install_failures(subject, rejection_of(rejected, "invalid"))] == [failed]


@pytest.mark.parametrize(
    ("policy", "seconds"),
    [
        ("{}", 0),
        ("{automated: {}}", 155),
        ("{automated: {enabled: false}}", 0),
        ("{automated: {}, retry: {limit: 0}}", 0),
        ("{retry: {limit: -1}}", math.inf),
        ("{retry: {limit: 3, backoff: {duration: 1m, factor: 3, maxDuration: '200'}}}", 60 + 180 + 200),
    ],
)
def test_how_long_argo_cd_retries(policy, seconds, tmp_path):
    subject = declared(application("gate", "gate", f"syncPolicy: {policy}"), gate=SOUND).read(tmp_path)
    assert [release.sync.retry_seconds for release in subject.installable.releases] == [seconds]


def test_a_backoff_that_is_no_duration_is_bad_input(tmp_path):
    apps = application("gate", "gate", "syncPolicy: {retry: {backoff: {duration: soon}}}")
    with pytest.raises(InputError, match=r"spec\.syncPolicy\.retry\.backoff\.duration"):
        declared(apps, gate=SOUND).read(tmp_path)


@pytest.mark.parametrize(("bundle", "has_a_patch"), [('caBundle: ""', True), ("", False)])
def test_an_empty_bundle_that_conflicts_gets_the_patch_that_leaves_it_out(bundle, has_a_patch, tmp_path):
    subject = chart("placeholder-conflicts").edited(("caBundle: Cg==", bundle)).read(tmp_path)
    conflict = events.ReleaseFailed(
        verb="upgrade", error='conflict with "cainjector": .webhooks[0].clientConfig.caBundle'
    )
    timeline = [event.as_event() for event in (events.Action(verb="upgrade"), conflict)]
    (found,) = [finding for finding in shown_by(timeline, subject) if finding.id == "upgrade-fails"]
    assert bool(found.patch) == has_a_patch


@pytest.mark.parametrize("rules", ["[]", "[{from: [{podSelector: {}}]}]", "[{ports: [{port: 443}]}]"])
@pytest.mark.parametrize(("own_selector", "blamed"), [("{app: gate}", "gate"), ("{app: other}", "everyone")])
def test_the_network_policy_to_change_is_the_servers_own(rules, own_selector, blamed, tmp_path):
    of_the_namespace = (
        "{apiVersion: networking.k8s.io/v1, kind: NetworkPolicy, metadata: {name: everyone, namespace: acme}, "
        f"spec: {{podSelector: {{}}, ingress: {rules}}}}}\n---\n"
    )
    own = "apiVersion: networking.k8s.io/v1\nkind: NetworkPolicy"
    install = bad("networkpolicy-port").edited(
        (own, of_the_namespace + own),
        ("[{ports: [{port: 443}]}]\n", "[{ports: [{port: 8080}]}]\n"),
        ("podSelector: {matchLabels: {app: gate}}", f"podSelector: {{matchLabels: {own_selector}}}"),
    )
    subject = install.read(tmp_path)
    (found,) = subject.installable.plan.contradictions
    assert found.fault.obj.name == blamed
    dropped = events.Contradicted(what=found.what, key=found.callers[0], error="context deadline exceeded")
    (finding,) = shown_by([dropped.as_event()], subject)
    assert any("/NetworkPolicy/acme/everyone/" in key for key in finding.every_key)  # as it was accepted before


@pytest.mark.parametrize(("codes", "has_failed"), [((1, 1), True), ((1,), False), ((1, 1, 0), False)])
def test_a_job_that_still_fails_when_the_wait_ends_has_failed(codes, has_failed):
    missing = exits('secrets "a" not found', *codes)
    assert bool(why_it_keeps_failing(missing, 2, may_wait=False)) == has_failed
    assert not why_it_keeps_failing(missing, 2)
