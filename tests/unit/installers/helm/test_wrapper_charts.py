"""The temporary charts that hold rendered objects, as the real Helm reads them."""

import json

from unit.samples import obj, text_of

from hookrace.installers.helm.wrapper_charts import write_chart_of_text
from hookrace.machine import helm_binary, shell


def test_helm_stores_the_objects_once_so_that_a_large_release_still_fits_its_secret(tmp_path):
    chart = tmp_path / "chart"
    chart.mkdir()
    hook = obj("v1", "ConfigMap", "hook")
    hook["metadata"]["annotations"] = {"helm.sh/hook": "pre-install"}
    write_chart_of_text(chart, f"{text_of(obj('v1', 'ConfigMap', 'plain'))}---\n{text_of(hook)}")
    command = [str(helm_binary.find(None)), "install", "it", str(chart), "--dry-run=client", "--output=json"]
    release = json.loads(shell.run(command, env=helm_binary.environment(tmp_path, None)))
    assert ("name: plain" in release["manifest"], [hook["name"] for hook in release["hooks"]]) == (True, ["hook"])
    assert (release["chart"]["files"], release["chart"]["templates"]) == (None, None)
