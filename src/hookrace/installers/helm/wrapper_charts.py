"""Writes temporary charts that contain already rendered objects, for when Helm cannot use the user's own chart.

The templates only print files with `.Files.Get`, so the user's text is never evaluated as a template a second time.
Helm still honors the objects' hook annotations.
"""

import json
from collections.abc import Sequence
from pathlib import Path

from hookrace.core.kube import Object
from hookrace.manifests.manifest import Document

_CHART_YAML = "apiVersion: v2\nname: {name}\nversion: 0.1.0\n"


def write_chart_of_text(chart: Path, rendered: str) -> None:
    """Fill an empty folder with a chart that renders to the given text."""
    subchart = _write_skeleton(chart)
    (subchart / "rendered.txt").write_text(rendered, encoding="utf-8")
    (subchart / "templates/all.yaml").write_text(_template_that_prints("rendered.txt"))


def write_chart_of_objects(chart: Path, documents: Sequence[Document], objects: Sequence[Object]) -> None:
    """Fill an empty folder with a chart of the objects. Each object's document says whether it belongs in crds/."""
    subchart = _write_skeleton(chart)
    (subchart / "crds").mkdir()
    (subchart / "objects").mkdir()
    for index, (document, obj) in enumerate(zip(documents, objects, strict=True)):
        folder = "crds" if document.origin.is_in_crds_folder else "objects"
        file = f"{folder}/{index:05}.json"
        (subchart / file).write_text(json.dumps(obj, ensure_ascii=False), encoding="utf-8")
        if not document.origin.is_in_crds_folder:
            (subchart / f"templates/{index:05}.yaml").write_text(_template_that_prints(file))


def _write_skeleton(chart: Path) -> Path:
    """Write an empty chart with one subchart, and return the subchart's folder.

    Helm stores a chart's own files in the release's Secret, which may not exceed 1 MiB. It does not store a subchart's.
    """
    subchart = chart / "charts/objects"
    (subchart / "templates").mkdir(parents=True)
    (chart / "Chart.yaml").write_text(_CHART_YAML.format(name="rendered"))
    (subchart / "Chart.yaml").write_text(_CHART_YAML.format(name="objects"))
    return subchart


def _template_that_prints(file: str) -> str:
    return '{{ .Files.Get "' + file + '" }}\n'
