"""The error for sources that cannot be had. It lists them all, with the settings that would get past each."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, replace

from hookrace.core.errors import InputError
from hookrace.privacy import PrivateValues
from hookrace.privacy.urls import public_url


@dataclass(frozen=True)
class UnavailableSource:
    """A chart repository, a chart or a git repository that is neither local nor can be fetched."""

    url: str  # the key that `[sources]` needs
    reason: str
    chart: str = ""  # the name and the version of the chart that is needed from it, if any
    release: str = ""  # the release that needs it, if that release has a name

    def without(self, private: PrivateValues) -> "UnavailableSource":
        """Return the source with the private values redacted."""
        return replace(
            self, url=private.hide(self.url), reason=private.hide(self.reason), chart=private.hide(self.chart)
        )


class SourcesUnavailable(InputError):
    """One or more sources cannot be had."""

    def __init__(self, sources: Sequence[UnavailableSource]) -> None:
        self.sources = [replace(source, url=public_url(source.url)) for source in dict.fromkeys(sources)]
        super().__init__(_describe(self.sources))

    def needed_by(self, release: str) -> "SourcesUnavailable":
        """Return the same error, with the release's name on each source that has none."""
        return SourcesUnavailable([replace(source, release=source.release or release) for source in self.sources])


def _describe(sources: Sequence[UnavailableSource]) -> str:
    lines = ["these sources are needed, and cannot be had:"]
    releases_by_need: dict[UnavailableSource, list[str]] = {}
    for source in sources:
        releases_by_need.setdefault(replace(source, release=""), []).append(source.release)
    for source, names in releases_by_need.items():
        chart = f"the chart {source.chart} from " if source.chart else ""
        needed_by = f", for {', '.join(filter(None, names))}" if any(names) else ""
        lines.append(f"  {chart}{source.url}{needed_by}: {source.reason}")
    if releases := list(dict.fromkeys(source.release for source in sources if source.release)):
        lines.append("To leave these releases out, put this line at the top of hookrace.toml:")
        lines.append(f"  skip-release = {_as_toml(releases)}")
    lines.append("To use local files, map each URL to a chart, a folder of charts or a checkout in hookrace.toml:")
    lines.append("  [sources]")
    lines += [f'  {_as_toml(url)} = "PATH"' for url in dict.fromkeys(source.url for source in sources)]
    return "\n".join(lines)


def _as_toml(value: str | list[str]) -> str:
    """JSON's strings and lists are valid TOML."""
    return json.dumps(value, ensure_ascii=False)
