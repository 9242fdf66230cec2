"""Writes temporary charts that contain already rendered objects, for when Helm cannot use the user's own chart.

The templates only print files with `.Files.Get`, so the user's text is never evaluated as a template a second time.
Helm still honors the objects' hook annotations.
"""

import json
from collections.abc import Sequence
from pathlib import Path

from hookrace.core.kube import Object
from hookrace.manifests.manifest import Document

_CHART_YAML = "apiVersion: v2\nname: rendered\nversion: 0.1.0\n"


def write_chart_of_text(chart: Path, rendered: str) -> None:
    """Fill an empty folder with a chart that renders to the given text."""
    _write_skeleton(chart)
    (chart / "rendered.txt").write_text(rendered, encoding="utf-8")
    (chart / "templates/all.yaml").write_text(_template_that_prints("rendered.txt"))


def write_chart_of_objects(chart: Path, documents: Sequence[Document], objects: Sequence[Object]) -> None:
    """Fill an empty folder with a chart of the objects. Each object's document says whether it belongs in crds/."""
    _write_skeleton(chart)
    (chart / "crds").mkdir()
    (chart / "objects").mkdir()
    for index, (document, obj) in enumerate(zip(documents, objects, strict=True)):
        folder = "crds" if document.origin.is_in_crds_folder else "objects"
        file = f"{folder}/{index:05}.json"
        (chart / file).write_text(json.dumps(obj, ensure_ascii=False), encoding="utf-8")
        if not document.origin.is_in_crds_folder:
            (chart / f"templates/{index:05}.yaml").write_text(_template_that_prints(file))


def _write_skeleton(chart: Path) -> None:
    (chart / "templates").mkdir()
    (chart / "Chart.yaml").write_text(_CHART_YAML)


def _template_that_prints(file: str) -> str:
    return '{{ .Files.Get "' + file + '" }}\n'
