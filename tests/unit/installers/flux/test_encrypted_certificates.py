"""A serving certificate that SOPS has encrypted exists on the user's cluster, so hookrace supplies a substitute."""

from pathlib import Path

import pytest
from unit.installers.declarations import kustomization
from unit.samples import obj, text_of

from hookrace.install.subject import Subject
from hookrace.stand_ins.pki import GeneratorCa

ENCRYPTED = "ENC[AES256_GCM,data:C8buDXY=,iv:mpb8,tag:YXso,type:str]"
OBJECTS = Path(__file__).parents[3] / "faults/flux/ks-plain/app/all.yaml"
CLUSTER_ADMIN = obj(
    "rbac.authorization.k8s.io/v1",
    "ClusterRoleBinding",
    "gate",
    roleRef={"apiGroup": "rbac.authorization.k8s.io", "kind": "ClusterRole", "name": "cluster-admin"},
    subjects=[{"kind": "ServiceAccount", "name": "default", "namespace": "ks-plain"}],
)


@pytest.fixture
def plan_of(write_files, kustomize):
    def plan_of(value, ca_bundle, *more_objects):
        namespace, _, _, *others = OBJECTS.read_text().split("---\n")
        objects = "---\n".join([namespace, *others]).replace("cert-manager.io/inject-ca-from: ks-plain/gate", "")
        secret = obj("v1", "Secret", "gate-tls", "ks-plain", stringData={"tls.crt": value, "tls.key": value})
        if value == ENCRYPTED:
            secret["sops"] = {"mac": ENCRYPTED}
        write_files(
            {
                "apps.yaml": kustomization("gate", "gate", "decryption: {provider: sops}"),
                "gate/all.yaml": objects.replace("path: /gate}", f"path: /gate}}, caBundle: '{ca_bundle}'"),
                "gate/secret.yaml": text_of(secret, *more_objects),
            }
        )
        return Subject.read("apps.yaml").install.plan

    return plan_of


@pytest.mark.parametrize(
    ("value", "has_ca", "missing"),
    [
        (ENCRYPTED, True, []),
        (ENCRYPTED, False, ["caBundle of ValidatingWebhookConfiguration ks-plain"]),
        ("placeholder", True, ["certificate in Secret ks-plain/gate-tls"]),
    ],
)
def test_an_encrypted_certificate_is_not_missing(plan_of, value, has_ca, missing):
    plan = plan_of(value, GeneratorCa().bundle if has_ca else "")
    assert [entry.title for entry in plan.missing_objects] == missing


@pytest.mark.parametrize(("value", "is_supplied"), [(ENCRYPTED, True), ("placeholder", False)])
def test_no_program_is_assumed_to_overwrite_an_encrypted_certificate(plan_of, value, is_supplied):
    plan = plan_of(value, GeneratorCa().bundle, CLUSTER_ADMIN)
    assert bool(plan.writes_by_hookrace.secrets) == is_supplied
