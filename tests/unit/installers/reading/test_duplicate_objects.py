"""A chart that defines one object twice, at least once as a hook."""

import pytest
import yaml
from unit.samples import configuration, service, webhook, workload

from hookrace import Subject


def version(hook, **fields):
    obj = configuration(webhook(**fields))
    if hook:
        obj["metadata"]["annotations"] = {"helm.sh/hook": hook}
    return obj


@pytest.mark.parametrize("order", [1, -1])
@pytest.mark.parametrize(
    ("replaced", "installed", "hooks"),
    [
        ("post-delete", "post-install", {"post-delete", "post-install"}),
        ("pre-install", "post-install", {"pre-install", "post-install"}),
        ("pre-upgrade", "pre-install", {"pre-upgrade", "pre-install"}),
        (None, "post-install", set()),
        ("pre-install", None, set()),
        ("post-delete", None, set()),
    ],
)
def test_the_version_that_helm_install_writes_last_is_tested(tmp_path, replaced, installed, hooks, order):
    versions = [version(replaced, rules=[]), version(installed)][::order]
    (tmp_path / "templates").mkdir()
    (tmp_path / "Chart.yaml").write_text("{apiVersion: v2, name: guard, version: 1.0.0}")
    (tmp_path / "templates/all.yaml").write_text(yaml.safe_dump_all([service(), workload(), *versions]))
    (tested,) = Subject.read(tmp_path, namespace="guard").install.webhooks
    assert (tested.spec["rules"], set(tested.configuration.hooks)) == (webhook()["rules"], hooks)
