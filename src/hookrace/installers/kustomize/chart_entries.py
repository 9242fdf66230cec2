"""The entries of a kustomization's `helmCharts`."""

from dataclasses import dataclass, field
from pathlib import Path

from hookrace.core.kube import Object, dig
from hookrace.privacy import texts_in


@dataclass(frozen=True)
class ChartEntry:
    """One chart that kustomize renders with Helm."""

    folder: Path  # the folder of the kustomization
    chart_home: Path
    fields: Object = field(repr=False)

    def text(self, name: str) -> str:
        return str(self.fields.get(name) or "")

    @property
    def path_in_chart_home(self) -> Path:
        """Where kustomize looks for the chart. If the chart is not there, kustomize pulls it to that place."""
        name, version = self.text("name"), self.text("version")
        return Path(f"{name}-{version}", name) if version and self.text("repo") else Path(name)

    @property
    def values_files(self) -> list[Path]:
        """The values files that are in the repository. The others may be part of the chart."""
        names = texts_in([self.fields.get("valuesFile"), self.fields.get("additionalValuesFiles")], keys=False)
        return [self.folder / name for name in names if name.isprintable() and (self.folder / name).is_file()]


def chart_home_of(kustomization: object, folder: Path) -> Path:
    return folder / str(dig(kustomization, "helmGlobals", "chartHome") or "charts")


def chart_entries_of(kustomization: object, folder: Path) -> list[ChartEntry]:
    """Return the well-formed entries. kustomize reports the others."""
    entries = dig(kustomization, "helmCharts")
    if not isinstance(entries, list):
        return []
    chart_home = chart_home_of(kustomization, folder)
    return [ChartEntry(folder, chart_home, entry) for entry in entries if isinstance(entry, dict)]
