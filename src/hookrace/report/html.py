"""report.html: one file, with no script and nothing to fetch."""

from collections.abc import Iterator
from functools import cache

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from hookrace.core.result import Result
from hookrace.report import cycle_diagram, digest, lanes, sweep_table, text
from hookrace.report.grid import shown_verdict, worst_first
from hookrace.report.paths import file_path, safe_name
from hookrace.report.scale import Scale

# Shapes, so that no verdict depends on its colour.
_SYMBOLS = {"healthy": "●", "delayed": "▲", "degraded": "◆", "stuck": "■", "error": "?", "skipped": "-"}


def render(result: Result) -> Iterator[str]:
    """In pieces, a variant at a time."""
    cited = {outcome.id: set(outcome.cause.evidence if outcome.cause else ()) for outcome in result.variants}
    for finding in result.findings:
        cited.get(finding.variant, set()).update(finding.evidence)
    template = _environment().get_template("report.html.j2")
    return template.generate(
        result=result,
        report=digest.Digest(result),
        variants=worst_first(result.variants),
        by_id={outcome.id: outcome for outcome in result.variants},
        cited=cited,
    )


def _finalize(item: object) -> object:
    """Escaping deals with markup, but not with control characters or size."""
    if isinstance(item, str) and not isinstance(item, Markup):
        return text.visible(text.clip(item, 20_000))
    return item


@cache
def _environment() -> Environment:
    environment = Environment(
        loader=PackageLoader("hookrace.report"),
        autoescape=True,
        undefined=StrictUndefined,
        finalize=_finalize,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.globals.update(
        digest=digest, lanes=lanes, ring=cycle_diagram, sweep=sweep_table, Scale=Scale, symbols=_SYMBOLS
    )
    environment.filters.update(
        anchor=lambda name: f"v-{safe_name(name)}",
        assignments=text.assignments,
        clip=text.clip,
        file_path=file_path,
        seconds=text.seconds,
        shown_verdict=shown_verdict,
        tail=text.tail,
        value=text.value,
    )
    return environment
