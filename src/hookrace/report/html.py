"""Renders report.html: one file, with no script and nothing to fetch. Its layout is in templates/."""

from collections.abc import Iterator
from functools import cache

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from hookrace.core.result import Result
from hookrace.report import cycle_diagram, sweep_plot, swim_lanes, wording
from hookrace.report.check_report import finding_text
from hookrace.report.check_report.situation_lines import run_title
from hookrace.report.check_report.summary import is_part_of_a_check, scenario_runs_of, summarize_check
from hookrace.report.file_names import safe_name, variant_file_path
from hookrace.report.grid import worst_first
from hookrace.report.overview import Overview
from hookrace.report.scale import Scale
from hookrace.report.text import clip, escape_controls, tail
from hookrace.report.writes_table import build_writes_table

# Each verdict has a shape as well as a colour, for readers who cannot tell the colours apart.
_VERDICT_SYMBOLS = {"healthy": "●", "delayed": "▲", "degraded": "◆", "stuck": "■", "error": "?", "skipped": "-"}
_MAX_TEXT_LENGTH = 20_000


def render(result: Result) -> Iterator[str]:
    """Yield the page in pieces, so that a large result is never held in memory as one string."""
    cited_events: dict[str, set[int]] = {outcome.id: set() for outcome in result.variants}
    for outcome in result.variants:
        if outcome.cause and not (result.check and is_part_of_a_check(outcome)):
            cited_events[outcome.id].update(outcome.cause.evidence)
    for finding in result.findings:
        if finding.variant in cited_events:
            cited_events[finding.variant].update(finding.evidence)
    template = _jinja_environment().get_template("report.html.j2")
    scenario_runs = scenario_runs_of(result)
    return template.generate(
        result=result,
        summary=summarize_check(result),
        overview=Overview(scenario_runs) if scenario_runs else None,
        variants=worst_first(scenario_runs.variants) if scenario_runs else [],
        variants_by_id={outcome.id: outcome for outcome in result.variants},
        cited_events=cited_events,
    )


def _sanitize(value: object) -> object:
    """Jinja escapes markup, but it leaves control characters in and sets no limit on length."""
    if isinstance(value, str) and not isinstance(value, Markup):
        return escape_controls(clip(value, _MAX_TEXT_LENGTH))
    return value


@cache
def _jinja_environment() -> Environment:
    environment = Environment(
        loader=PackageLoader("hookrace.report"),
        autoescape=True,
        undefined=StrictUndefined,
        finalize=_sanitize,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.globals.update(
        build_writes_table=build_writes_table,
        cycle_diagram=cycle_diagram,
        finding_text=finding_text,
        run_title=run_title,
        Scale=Scale,
        sweep_plot=sweep_plot,
        swim_lanes=swim_lanes,
        symbols=_VERDICT_SYMBOLS,
        wording=wording,
    )
    environment.filters.update(
        anchor=lambda variant_id: f"v-{safe_name(variant_id)}",
        clip=clip,
        file_path=variant_file_path,
        params=wording.format_params,
        seconds=wording.format_seconds,
        shown_verdict=wording.shown_verdict,
        tail=tail,
        value=wording.format_value,
    )
    return environment
