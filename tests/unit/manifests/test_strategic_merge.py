from unit.samples import configuration, manifest_of, service, webhook, workload

from hookrace.manifests.strategic_merge import (
    as_single_document,
    combine_patches,
    parts_of,
    patch_for,
    patch_for_webhook,
    patched_manifest,
    patched_object,
)


def test_a_null_removes_a_field_and_a_keyed_list_is_merged():
    patch = patch_for(service(), {"spec": {"selector": None, "ports": [{"port": 443, "name": "https"}, {"port": 80}]}})
    assert patched_object(service(), patch)["spec"] == {
        "ports": [{"port": 443, "targetPort": 8443, "name": "https"}, {"port": 80}]
    }


def test_any_other_list_is_replaced():
    server = workload(container={"args": ["--old"], "ports": [{"containerPort": 1}]})
    change = {"name": "main", "args": ["--new"], "ports": [{"containerPort": 2}]}
    patch = patch_for(server, {"spec": {"template": {"spec": {"containers": [change]}}}})
    assert patched_object(server, patch) == workload(container=change)


def test_patches_of_one_object_are_combined_with_their_nulls_and_all_their_items():
    first = patch_for(service(), {"spec": {"externalIPs": ["a"], "selector": None}})
    second = patch_for(service(), {"spec": {"externalIPs": ["a", "b"]}})
    assert combine_patches([first, second]) == [
        patch_for(service(), {"spec": {"externalIPs": ["a", "b"], "selector": None}})
    ]


def test_patches_survive_being_written_as_one_document():
    patches = [patch_for(service(), {"spec": {}}), patch_for(workload(), {"spec": {"replicas": 2}})]
    assert [parts_of(as_single_document(patches)), parts_of(as_single_document(patches[:1])), parts_of(None)] == [
        patches,
        patches[:1],
        [],
    ]


def test_a_patched_manifest_has_patched_webhooks_and_the_original_is_unchanged():
    manifest = manifest_of(configuration(webhook("a.example.com"), webhook("b.example.com")))
    changed = patched_manifest(manifest, [patch_for_webhook(manifest.webhooks[1], {"timeoutSeconds": 3})])
    assert [hook.timeout for hook in (*changed.webhooks, *manifest.webhooks)] == [10, 3, 10, 10]
    assert changed.webhooks[1].configuration is changed.documents[0]
    assert changed.documents[0].uncleaned_object is None
