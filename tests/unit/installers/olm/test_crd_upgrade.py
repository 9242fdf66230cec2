"""What the stand-in for OLM checks before it replaces a CRD. The fake API server validates nothing by itself."""

import pytest
from unit.installers.bench import NAMESPACE, TIMEOUT, documents_of
from unit.samples import crd, obj

from hookrace.core import events, labels
from hookrace.core.error_classifier import WriteError
from hookrace.installers.olm.tool import OLM

CRD = "CustomResourceDefinition"
INVALID_SIZE = 'Widget.olm.hookrace.dev "stored" is invalid: spec.size: Invalid value'
CONVERSION = {"strategy": "Webhook", "webhook": {"clientConfig": {}}}


def widgets(**size_keywords):
    return crd({"type": "object", "properties": {"size": {"type": "integer", **size_keywords}}})


def store(bench, size=7, *, is_sample=True):
    metadata = {"labels": {labels.LAB: "lab"} if is_sample else {}}
    bench.add(widgets(), obj("example.com/v1", "Widget", "stored", NAMESPACE, metadata=metadata, spec={"size": size}))


def upgrade(bench, new_crd, **origin):
    """Return the kinds of the errors of an upgrade to this CRD."""
    errors = bench.installer(OLM, *documents_of(new_crd, tool=OLM, **origin)).upgrade([], TIMEOUT)
    return [kind for error in errors for kind in error.classified.write_errors]


@pytest.mark.parametrize(("size", "is_sample", "is_refused"), [(7, True, True), (-1, True, False), (-1, False, True)])
def test_an_invalid_object_stops_the_upgrade_unless_its_value_is_made_up_and_unlikely(
    bench, size, is_sample, is_refused
):
    store(bench, size, is_sample=is_sample)
    bench.server.fail("create", "Widget", code=422, message=INVALID_SIZE)
    assert upgrade(bench, widgets(minimum=0, maximum=5)) == [WriteError.STORED_OBJECT] * is_refused
    assert bool(bench.kubectl_calls) is not is_refused
    assert bench.server.names(CRD) == ["widgets.example.com"]


def test_objects_are_validated_by_dry_run_against_a_copy_without_what_olm_ignores(bench):
    store(bench)
    size = {"type": "integer", "maximum": 9}
    ignored = {"default": 1, "x-kubernetes-validations": [{"rule": "self < 5"}]}
    assert upgrade(bench, crd({"type": "object", "properties": {"default": size | ignored}})) == []
    (version,) = bench.server.requests_for("create", CRD)[-1].body["spec"]["versions"]
    assert version["schema"]["openAPIV3Schema"]["properties"]["spec"]["properties"] == {"default": size}
    assert bench.server.requests_for("create", "Widget")[-1].dry_run


def test_a_schema_that_olm_reads_as_unchanged_needs_no_copy(bench):
    store(bench)
    assert upgrade(bench, widgets(description="The size.")) == []
    assert len(bench.server.requests_for("create", CRD)) == 1


@pytest.mark.parametrize("is_added_by_olm", [False, True])
def test_only_a_conversion_webhook_in_the_bundles_own_crd_excuses_an_invalid_object(bench, is_added_by_olm):
    store(bench)
    bench.server.fail("create", "Widget", code=422, message=INVALID_SIZE)
    converted = widgets(maximum=5)
    converted["spec"]["conversion"] = CONVERSION
    assert bool(upgrade(bench, converted, tool_adds_conversion_webhook=is_added_by_olm)) == is_added_by_olm


@pytest.mark.parametrize(("stored_version", "errors"), [("v1alpha1", [WriteError.STORED_VERSION]), ("v1beta1", [])])
def test_a_stored_version_cannot_be_dropped(bench, stored_version, errors):
    store(bench)
    bench.server.set_status(widgets(), storedVersions=[stored_version, "v1"])
    assert upgrade(bench, widgets()) == errors


def test_objects_that_cannot_be_listed_stop_the_upgrade(bench):
    store(bench)
    bench.server.fail(
        "list", "Widget", code=500, message="conversion webhook for example.com/v1, Kind=Widget failed: refused"
    )
    assert upgrade(bench, widgets()) == [WriteError.WEBHOOK_CALL]


def test_a_validation_that_cannot_run_is_reported_as_not_tried(bench):
    store(bench)
    bench.server.fail("create", CRD, code=403, message="forbidden")
    assert upgrade(bench, widgets(maximum=5)) == []
    assert {event.what for event in bench.events(events.NotTried)} == {"OLM's validation of widgets.example.com"}
