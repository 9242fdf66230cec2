"""The model of result.json.

Files written by older hookrace versions must still load, so only add fields, and give each new field a default.
"""

from hookrace.core.events.stored import Event, Lane
from hookrace.core.result.finding import Basis, Finding, Step, by_severity
from hookrace.core.result.install_summary import DRY_RUN_SKIP_REASON, Check, DryRun, InstallReport, WebhookCoverage
from hookrace.core.result.levels import SEVERITIES, VERDICTS, Severity, Verdict, reaches_threshold
from hookrace.core.result.outcome import (
    AdmissionCounts,
    Cause,
    LabelledWrite,
    Outcome,
    PytestResult,
    Requests,
    Restart,
    Rollout,
    Value,
    Window,
    typed_timeline,
    with_timeline,
)
from hookrace.core.result.output_names import (
    DIFF,
    KUSTOMIZE_PATCH,
    OUTPUT_NAMES,
    REPORTS,
    RESULT_FILE,
    WRITTEN_FILES_LIST,
)
from hookrace.core.result.run import SCHEMA_VERSION, Edge, Environment, Result, Shard, Span, Sweep

__all__ = [
    "DIFF",
    "DRY_RUN_SKIP_REASON",
    "KUSTOMIZE_PATCH",
    "OUTPUT_NAMES",
    "REPORTS",
    "RESULT_FILE",
    "SCHEMA_VERSION",
    "SEVERITIES",
    "VERDICTS",
    "WRITTEN_FILES_LIST",
    "AdmissionCounts",
    "Basis",
    "Cause",
    "Check",
    "DryRun",
    "Edge",
    "Environment",
    "Event",
    "Finding",
    "InstallReport",
    "LabelledWrite",
    "Lane",
    "Outcome",
    "PytestResult",
    "Requests",
    "Restart",
    "Result",
    "Rollout",
    "Severity",
    "Shard",
    "Span",
    "Step",
    "Sweep",
    "Value",
    "Verdict",
    "WebhookCoverage",
    "Window",
    "by_severity",
    "reaches_threshold",
    "typed_timeline",
    "with_timeline",
]
