"""Two releases that define one object with different contents."""

import shutil
from contextlib import nullcontext

import pytest
from installs.inputs import INSTALLS

from hookrace import Release, Subject
from hookrace.core.errors import InputError

CHART = INSTALLS / "cases/second-release-same-name/bad"
INJECTED = 'gate", annotations: {'


@pytest.mark.parametrize(
    ("tool", "annotation", "is_left_to_the_cluster"),
    [("helm", "", True), ("helm", "helm.sh/hook: post-install, ", False), ("flux", "", False)],
)
def test_only_an_object_that_helm_would_not_overwrite_is_left_to_the_cluster(
    tmp_path, tool, annotation, is_left_to_the_cluster
):
    chart = shutil.copytree(CHART, tmp_path / "chart")
    template = chart / "templates/all.yaml"
    template.write_text(template.read_text().replace(INJECTED, INJECTED + annotation))
    releases = [Release(name, chart, namespace=name, release="gate", tool=tool) for name in ("first", "second")]
    with nullcontext() if is_left_to_the_cluster else pytest.raises(InputError, match="different contents"):
        Subject.read(releases=releases)
