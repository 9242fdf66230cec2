"""Objects whose CRD an operator creates from another object of the same release."""

import pytest
from unit.installers.bench import TIMEOUT, annotated, documents_of
from unit.samples import obj

from hookrace.core import events
from hookrace.installers.flux.tool import FLUX_HELM_RELEASE, FLUX_KUSTOMIZATION
from hookrace.installers.helm.tool import HELM
from hookrace.manifests.runtime_kinds import objects_of_runtime_kinds

TEMPLATE = obj("templates.example/v1", "Template", "labels", spec={"crd": {"spec": {"names": {"kind": "Labels"}}}})
CONSTRAINT = obj("constraints.example/v1", "Labels", "owner")
TOOLS = [FLUX_KUSTOMIZATION, FLUX_HELM_RELEASE, HELM]


@pytest.fixture(autouse=True)
def supplied_crds(bench):
    for item in (TEMPLATE, CONSTRAINT):
        bench.server.serve_kind(item["apiVersion"], item["kind"], namespaced=False)


@pytest.mark.parametrize(
    ("spec", "is_source"),
    [
        (TEMPLATE["spec"], True),
        ({"group": "constraints.example", "claimNames": {"kind": "Labels"}}, True),
        ({"group": "other.example", "names": {"kind": "Labels"}}, False),
        ({"match": {"names": {"kind": "Labels"}}, "names": ["Labels"]}, False),
    ],
)
def test_a_source_has_the_names_of_a_crd_in_its_spec(spec, is_source):
    source, constraint = documents_of(TEMPLATE | {"spec": spec}, CONSTRAINT)
    assert list(objects_of_runtime_kinds([source, constraint])) == ([(constraint, source)] if is_source else [])


@pytest.mark.parametrize("tool", TOOLS)
@pytest.mark.parametrize("source_exists", [False, True])
def test_an_install_fails_unless_the_source_exists_already(bench, tool, source_exists):
    bench.add(*[TEMPLATE] * source_exists)
    bench.install(bench.installer(tool, TEMPLATE, CONSTRAINT))
    rejected = [rejection.subject for rejection in bench.events(events.ObjectRejected)]
    assert rejected == ([] if source_exists else ["Labels/owner"])


@pytest.mark.parametrize("tool", TOOLS)
@pytest.mark.parametrize("source_exists", [False, True])
def test_an_upgrade_fails_unless_the_source_exists_already(bench, tool, source_exists):
    bench.add(*[TEMPLATE] * source_exists)
    installer = bench.installer(tool, TEMPLATE, CONSTRAINT)
    assert [error.document.line for error in installer.upgrade([installer], TIMEOUT)] == ([] if source_exists else [2])


def test_helm_looks_up_the_kind_of_a_hook_only_when_the_hook_runs(bench):
    bench.install(bench.installer(HELM, TEMPLATE, annotated(CONSTRAINT, {"helm.sh/hook": "post-install"})))
    assert (bench.events(events.ObjectRejected), len(bench.helm_calls)) == ([], 1)
