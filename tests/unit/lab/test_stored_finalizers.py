"""A finalizer may go early only where no webhook could have refused that: the refusal is what `uninstall` looks for."""

from types import SimpleNamespace
from unittest import mock

import pytest

from hookrace.lab.sample_objects import Stored, _Kept

DELETED = {"deletionTimestamp": "2026-01-01T00:00:00Z"}
WIDGET = {"apiVersion": "acme.example/v1", "kind": "Widget", "metadata": {"name": "a", "finalizers": ["held"]}}
CRD = {"metadata": {}, "spec": {"versions": [{"name": "v1", "served": True, "storage": True}]}}


@pytest.mark.parametrize(
    ("widget", "crd", "configurations", "is_removed"),
    [
        pytest.param(DELETED, {}, ["gate"], True, id="the object is being deleted"),
        pytest.param({}, DELETED, [], True, id="its CRD is, and no webhook is left"),
        pytest.param({}, DELETED, ["gate"], False, id="its CRD is, and a webhook is left"),
        pytest.param({}, {}, [], False, id="its CRD stays"),
    ],
)
def test_when_the_finalizer_is_removed(widget, crd, configurations, is_removed):
    api = mock.Mock(find=lambda _: WIDGET | {"metadata": WIDGET["metadata"] | widget})
    recorder = SimpleNamespace(latest=lambda _: CRD | {"metadata": crd}, every=lambda *_: configurations)
    stored = Stored(SimpleNamespace(state=SimpleNamespace(api=api, uncounted_api=api, recorder=recorder)))
    stored._kept = [_Kept(SimpleNamespace(definition=SimpleNamespace(obj=CRD)), WIDGET, WIDGET, WIDGET)]
    stored._finalize()
    assert api.patch.call_args_list == [mock.call(WIDGET, {"metadata": {"finalizers": None}})] * is_removed
