"""Made-up results, shaped like real ones."""

from itertools import product
from typing import Any

from hookrace.checks.registry import SITUATIONS
from hookrace.core.result import (
    AdmissionCounts,
    Cause,
    Check,
    Edge,
    Environment,
    Event,
    Finding,
    LabelledWrite,
    Outcome,
    PytestResult,
    Restart,
    Result,
    Rollout,
    Sweep,
    WebhookCoverage,
    Window,
)

HOSTILE = (
    "::error::a\n::error::b\r##[error]c <script>x</script><img src=x> ]]> [bold]d[/] "
    "[e](f) | ``` \x1b[31m\x00\x9b\u202e\ud800\uffff"
)


def timeline(delay: float, refusals: int) -> list[Event]:
    rows = [
        (-1.5, "certificate", "certificate-issued", "the serving certificate was issued"),
        (0, "install", "phase-started", "phase webhook"),
        (0.1, "configuration", "configuration-written", "the configuration was written"),
        (0.4, "configuration", "configuration-in-force", "the configuration is in force"),
        (0.2, "webhook", "pod-created", "the pod was created"),
        (1.4, "webhook", "container-started", "the container started"),
        (1.5 + delay, "webhook", "listening", "listening on 8443"),
        (2.3 + delay, "webhook", "pod-ready", "the pod is ready"),
        (2.4 + delay, "webhook", "endpoints", "1 ready endpoint"),
        (3 + delay * 1.5, "workload", "pod-created", "the pod was created"),
        (5 + delay * 1.5, "workload", "rollout-complete", "the rollout is complete"),
    ]
    events = [Event(t=t, lane=lane, kind=kind, text=text) for t, lane, kind, text in rows]
    refused = {"lane": "workload", "kind": "admission", "bad": True, "data": {"result": "refused"}}
    text = 'failed calling webhook "toy.example.com": connection refused'
    events += [Event(t=0.5 + delay * (n / refusals) ** 3, text=text, **refused) for n in range(refusals)]
    return sorted(events, key=lambda event: event.t)


def outcome(
    verdict: str = "delayed", params: dict[str, Any] | None = None, refusals: int = 12, **fields: Any
) -> Outcome:
    params = {"startup_delay": 10} if params is None else params
    delay, healthy = params.get("startup_delay", 10), verdict == "healthy"
    events = timeline(delay, 0 if healthy else refusals)
    cause = Cause(
        id="not-registered" if verdict == "degraded" else "webhook-not-ready",
        summary=f"The webhook was registered {delay + 2} s before it could answer.",
        chain=[f"the pod was refused {refusals} times", "the ReplicaSet's backoff added 5 s"],
        fix="Register the webhook after its Deployment is available.",
        evidence=[index for index, event in enumerate(events) if event.kind in ("configuration-in-force", "listening")],
    )
    stuck = verdict == "stuck"
    defaults = {
        "id": "-".join(map(str, ["startup-matrix", *params.values(), fields.get("repeat", 1)])),
        "scenario": "startup-matrix",
        "cause": None if healthy else cause,
        "seconds": 6 + delay * 1.5,
        "admission": AdmissionCounts(rejected=0 if healthy else refusals, mutated=1),
        "rollout": Rollout(
            complete=not stuck,
            webhook_seconds=2.3 + delay,
            workload_seconds=None if stuck else 5 + delay * 1.5,
            deadline_seconds=60,
        ),
        "exposed": [] if healthy else [Window(start=0.4, end=2.4 + delay)],
        "timeline": events,
        "rerun": "hookrace run startup-matrix" + "".join(f" --set {name}={item}" for name, item in params.items()),
    }
    return Outcome(verdict=verdict, params=params, **defaults | fields)


def finding(variant: str, severity: str = "error", **fields: Any) -> Finding:
    defaults = {
        "id": "self-deadlock",
        "webhook": "pods.example.com",
        "summary": "The webhook refuses its own pods, so it cannot come back.",
        "fix": "Exclude its namespace with a namespaceSelector.",
        "file": "deploy/install.yaml",
        "line": 42,
        "evidence": [3, 4],
        "replay": "hookrace check deploy/install.yaml --only outage",
    }
    return Finding(variant=variant, severity=severity, **defaults | fields)


def keyed_finding(finding_id: str, severity: str = "warning", **fields: Any) -> Finding:
    return finding("outage", severity, id=finding_id, key=f"{finding_id}:Deployment/a/b", **fields)


def matrix() -> Result:
    variants = []
    for policy, order, probe, delay in product(
        ("Fail", "Ignore"), ("together", "gated"), ("tcp", "none"), (0, 5, 10, 45)
    ):
        broken = "degraded" if policy == "Ignore" else "stuck" if delay == 45 else "delayed"
        verdict = "healthy" if delay == 0 or (order, probe) == ("gated", "tcp") else broken
        params = {"failure_policy": policy, "order": order, "probe": probe, "startup_delay": delay}
        variants.append(outcome(verdict, params))
    return Result(environment=Environment(kubernetes="v1.34.3", engine="podman"), wall_seconds=71.2, variants=variants)


def staircase() -> Result:
    variants = []
    for order, lag in product(("together", "gated"), range(0, 41, 2)):
        time = next(step for step in (2, 4, 8, 16, 32, 64) if step >= lag) + 4
        rollout = Rollout(complete=time < 60, workload_seconds=time if time < 60 else None, deadline_seconds=60)
        verdict = "stuck" if time > 60 else "healthy" if order == "gated" else "delayed"
        variants.append(outcome(verdict, {"order": order, "cert_lag": lag}, rollout=rollout))
    edge = Edge(params={"order": "gated"}, low=32, high=34, before="healthy", after="stuck")
    return Result(variants=variants, sweep=Sweep(parameter="cert_lag", edges=[edge]))


def checked() -> Result:
    writes = [
        LabelledWrite(label="kube-system pod", result="fail", message="refused"),
        LabelledWrite(label="lease", result="pass"),
    ]
    variant = outcome("stuck", {"situation": "outage"}, scenario="check", writes=writes)
    hooks = [
        WebhookCoverage(name="pods.example.com", configuration="demo", exercised=True, detail="in the audit log"),
        WebhookCoverage(name="exec.example.com", configuration="demo", exercised=False, detail="CONNECT only"),
    ]
    gap = finding(variant.id, "warning", id="rollout-gap", assumption="the stand-in stops at once on SIGTERM")
    return Result(
        variants=[variant],
        findings=[gap, finding(variant.id)],
        fail_on="error",
        check=Check(inputs=["deploy/install.yaml"], substitutions=["the toy server replaced manager"], webhooks=hooks),
    )


def situation(name: str, verdict: str = "healthy", release: str = "", **fields: Any) -> Outcome:
    params = {"situation": name} | ({"release": release} if release else {})
    return outcome(verdict, params, scenario="check", id="/".join(["check", *params.values()]), **fields)


def whole_check(*findings: Finding, **outcomes: Outcome) -> Result:
    """A check of two webhooks in every situation. `outcomes` replace those of the same name."""
    webhooks = [
        WebhookCoverage(name=name, configuration="demo", exercised=True, detail="a Pod")
        for name in ("pods.example.com", "maps.example.com")
    ]
    check = Check(
        situations=list(SITUATIONS),
        pass_messages={name: declared.pass_message for name, declared in SITUATIONS.items()},
        stand_ins=["Deployment a/b"],
        substitutions=["A stand-in ran."],
        webhooks=webhooks,
    )
    # The verdict of a situation that stops its servers is rarely "healthy", and must not show.
    variants = [outcomes.get(name) or situation(name, "degraded") for name in SITUATIONS]
    return Result(variants=variants, findings=list(findings), check=check, fail_on="error")


def hostile(text: str = HOSTILE) -> Result:
    """`text` in every field that takes any."""
    first = outcome(
        id=text,
        params={text: text, "other": 1},
        scenario=text,
        cause=Cause(id=text, summary=text, chain=[text], fix=text, evidence=[0, 99, -1]),
        timeline=[Event(t=-1, lane="cluster", kind=text, subject=text, text=text, bad=True)],
        restarts=[Restart(pod=text, container=text, exit_code=1, reason=text, log=[text])],
        writes=[LabelledWrite(label=text, result="fail", message=text)],
        tests=[PytestResult(nodeid=text, status="failed", message=text)],
        racy=text,
        distortions=[text],
        rerun=text,
        files={text: text},
    )
    of_a_check = first.model_copy(update={"id": text + "3", "scenario": "check", "params": {"situation": text}})
    second = first.model_copy(update={"id": text + "2", "params": {text: "b", "other": 2}, "tests": []})
    words = dict.fromkeys(("id", "webhook", "summary", "fix", "file", "assumption", "replay", "key"), text)
    hook = WebhookCoverage(name=text, configuration=text, exercised=False, detail=text)
    return Result(
        environment=Environment(kubernetes=text, engine=text),
        variants=[first, second, of_a_check],
        findings=[finding(text, **words), finding(text, "info", **words)],
        incomplete=[text],
        sweep=Sweep(parameter="other", edges=[Edge(params={text: text}, low=1, high=2, before="stuck", after="error")]),
        check=Check(
            inputs=[text],
            substitutions=[text],
            webhooks=[hook],
            notes=[text],
            diff=text.replace("\n", " "),
            diff_folder=text,
        ),
    )
