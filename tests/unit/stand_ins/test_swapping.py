"""What a pod of the input becomes as it is created."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st
from unit.install.plan.parts import may
from unit.samples import configuration, manifest_of, service, workload

from hookrace.core import labels
from hookrace.core.labels import STAND_IN_MOUNTS_FOLDER
from hookrace.install.plan import Overrides, plan_for
from hookrace.stand_ins.pki import GeneratorCa
from hookrace.stand_ins.pod_swapping.instructions import container_instructions, default_replacements
from hookrace.stand_ins.pod_swapping.kubectl_image import KUBECTL_IMAGE
from hookrace.stand_ins.schedule import Delays
from webhook_server.swapping import patch_for

IMAGE = "example.com/team/guard:1"
CA = GeneratorCa()
DANGEROUS = workload(
    container={
        "command": ["/run-me"],
        "securityContext": {"privileged": True},
        "ports": [{"containerPort": 8443, "hostPort": 8443}],
        "volumeMounts": [{"name": "root", "mountPath": "/host"}],
        "env": [{"name": "LD_PRELOAD", "value": "x.so"}],
        "lifecycle": {"postStart": {"exec": {"command": ["/run-me"]}}},
    },
    pod={
        "hostNetwork": True,
        "hostPID": True,
        "volumes": [{"name": "root", "hostPath": {"path": "/"}}],
        "initContainers": [{"name": "init", "image": "other", "securityContext": {"privileged": True}}],
    },
)


def instructions_for(*objects, **options):
    plan = plan_for(manifest_of(service(), workload(), configuration(), *objects), **options)
    return default_replacements() | container_instructions(plan, CA, Delays(), {}) | {"trusted": [], "bounded": []}


def request_for(owner, **spec):
    kind, name = owner["kind"], owner["metadata"]["name"]
    by = {"kind": "ReplicaSet", "name": f"{name}-abc"} if kind == "Deployment" else {"kind": kind, "name": name}
    metadata = {"labels": {"pod-template-hash": "abc"}, "ownerReferences": [by | {"controller": True}]}
    spec = {"restartPolicy": "Always"} | owner["spec"]["template"]["spec"] | spec
    return {"namespace": "guard", "object": {"metadata": metadata, "spec": spec}}


def swapped(owner, plan=None, **options):
    return patch_for(request_for(owner), plan or instructions_for(owner, **options))[0]["value"]


def test_a_stand_in_runs_nothing_of_the_input_and_has_no_way_to_the_node():
    spec = swapped(DANGEROUS)
    forbidden = ('"host', '"privileged"', '"LD_PRELOAD"', "/run-me", IMAGE, '"other"')
    assert [word for word in forbidden if word in json.dumps(spec)] == []
    assert [container["name"] for container in (*spec["initContainers"], *spec["containers"])] == ["init", "main"]


@given(st.from_regex(r"future[A-Z][a-z]+", fullmatch=True))
def test_a_field_that_is_not_known_does_not_get_through(field):
    request = request_for(workload(container={field: 1}), **{field: 1})
    assert field not in json.dumps(patch_for(request, default_replacements() | EMPTY))


EMPTY = {"containers": [], "first": {}, "real": {}, "trusted": [], "bounded": []}


@pytest.mark.parametrize("path", ["/app", "/usr/lib", "/", "../../app", f"{STAND_IN_MOUNTS_FOLDER}/../app"])
def test_no_mount_covers_the_stand_ins_own_files(path):
    mounting = workload("a", container={"volumeMounts": [{"name": "code", "mountPath": path}]})
    (mount,) = swapped(mounting, default_replacements() | EMPTY)["containers"][0]["volumeMounts"]
    assert f"{mount['mountPath']}/".startswith(f"{STAND_IN_MOUNTS_FOLDER}/")
    assert ".." not in mount["mountPath"]


def test_a_given_image_runs_as_written_beside_a_stand_in():
    spec, written = swapped(DANGEROUS, real_images={IMAGE: "loaded"}), DANGEROUS["spec"]["template"]["spec"]
    assert spec["containers"] == [written["containers"][0] | {"image": "loaded", "imagePullPolicy": "Never"}]
    assert (spec["volumes"], spec["hostNetwork"]) == (written["volumes"], True)
    assert "privileged" not in spec["initContainers"][0]["securityContext"]


def test_a_real_server_is_slowed_by_a_container_before_it_and_only_once():
    plan = instructions_for(real_images={IMAGE: "loaded"}, overrides=Overrides(startup_delay=9))
    first = swapped(workload(), plan)
    assert [container["args"][-1] for container in first["initContainers"]] == ["9"]
    again = patch_for(request_for(workload(), **first), plan)[0]["value"]
    assert [container["args"][-1] for container in again["initContainers"]] == ["9"]


def test_a_pod_fits_one_node_that_has_no_storage():
    constraints = {
        "nodeSelector": {"pool": "system"},
        "affinity": {"podAntiAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [{"topologyKey": "a"}]}},
        "topologySpreadConstraints": [{"whenUnsatisfiable": "DoNotSchedule"}],
        "volumes": [{"name": "data", "persistentVolumeClaim": {"claimName": "a"}}],
    }
    spec = swapped(workload(pod=constraints), real_images={IMAGE: "loaded"})
    assert (spec["nodeSelector"], spec["volumes"]) == ({}, [{"name": "data", "emptyDir": {}}])
    assert not spec.keys() & {"affinity", "topologySpreadConstraints"}


def test_kubectl_runs_only_for_the_command_that_was_read():
    def job(*arguments):
        return workload("hook", "Job", {"command": ["kubectl", *arguments]}, {"restartPolicy": "Never"})

    plan = instructions_for(job("get", "pods"))
    assert swapped(job("get", "pods"), plan)["containers"][0]["image"] == KUBECTL_IMAGE
    assert swapped(job("exec", "a", "--", "sh"), plan)["containers"][0]["args"][-1] == "0"


def test_an_update_does_not_bring_the_inputs_image_back():
    plan = instructions_for()
    running = swapped(workload(), plan)
    update = request_for(workload(), activeDeadlineSeconds=5) | {"oldObject": {"spec": running}}
    assert patch_for(update, plan)[0]["value"] == running | {"activeDeadlineSeconds": 5}


def test_a_scenarios_own_pods_are_left_alone():
    assert patch_for(request_for(DANGEROUS), instructions_for() | {"trusted": ["guard"]}) == []


APART = {"podAntiAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [{"topologyKey": "rack"}]}}


@pytest.mark.parametrize("has_workers", [True, False])
def test_pods_are_kept_apart_only_with_workers(has_workers):
    owner = workload(pod={"affinity": APART | {"nodeAffinity": {}}, "nodeSelector": {"pool": "infra"}})
    spec = swapped(owner, instructions_for() | {"spread": {"outside": []} if has_workers else {}})
    expected = (APART, {labels.NODE_ROLE: "worker"}) if has_workers else (None, {})
    assert (spec.get("affinity"), spec["nodeSelector"]) == expected


@pytest.mark.parametrize(("user", "is_kube_proxy"), [("daemon-set-controller", True), ("the-inputs-own", False)])
def test_only_kube_proxys_controller_gets_its_saved_pod_and_never_the_inputs(user, is_kube_proxy):
    saved = {"containers": [{"name": "kube-proxy", "image": "as-at-boot"}], "hostNetwork": True}
    request = request_for(DANGEROUS | {"kind": "DaemonSet", "metadata": {"name": "kube-proxy"}})
    request |= {"namespace": "kube-system", "userInfo": {"username": f"system:serviceaccount:kube-system:{user}"}}
    spec = patch_for(request, instructions_for() | {"kube-proxy": saved})[0]["value"]
    assert (spec == saved, "/run-me" in json.dumps(spec)) == (is_kube_proxy, False)


LABELS_ITSELF = (service(selector={"app": "guard", "role": "leader"}), *may("pods", "", "patch"))


def test_a_stand_in_server_gets_the_label_that_its_program_would_add():
    request = request_for(workload())
    _, labelling = patch_for(request, instructions_for(*LABELS_ITSELF))
    expected = {"pod-template-hash": "abc", "role": "leader"}
    assert labelling == {"op": "add", "path": "/metadata/labels", "value": expected}


def test_no_label_is_added_to_a_real_server_another_workload_or_an_existing_pod():
    request, plan = request_for(workload()), instructions_for(*LABELS_ITSELF)
    assert patch_for(request, instructions_for(*LABELS_ITSELF, real_images={IMAGE: "loaded"}))[1:] == []
    assert patch_for(request_for(workload("other")), plan)[1:] == []
    assert patch_for(request | {"oldObject": request["object"]}, plan)[1:] == []


@pytest.mark.parametrize("trusted", [[], ["guard"]])
@pytest.mark.parametrize(("name", "expected"), [("guard", ["hold", "init"]), ("other", ["init"])])
def test_a_new_pod_of_a_held_workload_starts_with_the_hold_once(trusted, name, expected):
    plan = default_replacements() | EMPTY | {"trusted": trusted, "held": {"guard/Deployment/guard": {"name": "hold"}}}
    request = request_for(workload(name, pod={"initContainers": [{"name": "init", "image": "other"}]}))
    for _ in ("first call", "reinvocation"):
        for change in patch_for(request, plan):
            request["object"]["spec"] = change["value"]
    assert [container["name"] for container in request["object"]["spec"]["initContainers"]] == expected
