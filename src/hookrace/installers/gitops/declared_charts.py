"""What the declarations of every GitOps tool do with a chart."""

import json
from dataclasses import replace
from pathlib import Path

from hookrace.core.kube import dig
from hookrace.installers.helm.chart_files import ChartFiles
from hookrace.installers.release_spec import ReleaseSpec
from hookrace.installers.sources.helm_pull import RemoteChart
from hookrace.installers.temporary_files import write_values_file


def with_remote_chart(release: ReleaseSpec, chart: RemoteChart) -> ReleaseSpec:
    """Return the release with the chart added to its paths. Raise SourcesUnavailable if the chart cannot be had."""
    local = release.helm.sources.chart(chart, release.helm.binary)
    return replace(
        release, paths=(*release.paths, chart.title), pulled_charts={**release.pulled_charts, chart.title: local}
    )


def values_file_in(chart: Path, path: str) -> str | None:
    """Return a copy of a values file that is part of a remote chart, or None if the chart has no such file."""
    file = None if ".." in Path(path).parts else ChartFiles("", chart).find(Path(path.lstrip("/")).as_posix())
    return write_values_file(file.text) if file else None


def inline_values_files(parent: object, *field: str) -> list[str]:
    """Return a file with the values in this field, if there are any. `parent` must still have its nulls.

    In a chart's values, null removes a default.
    """
    values = dig(parent, *field)
    return [write_values_file(json.dumps(values, default=str))] if values else []
