"""What the `hookrace_check` fixture does with its arguments."""

from collections.abc import Mapping, Sequence
from typing import Any

from hookrace.checks import pipeline
from hookrace.core.config import Command, PathLike, SettingsFile, Topic, load_check_configs, option_fields
from hookrace.core.result import Result
from hookrace.runner.session import Session


def require_known_arguments(arguments: Mapping[str, Any]) -> None:
    """Raise TypeError unless each argument is an option of `hookrace check` that a single test may choose.

    The cluster and the output belong to the whole pytest run, and come from pytest's own options.
    """
    known = {"releases"}
    for field in option_fields():
        if field.flag_for(Command.CHECK) and field.topic not in (Topic.CLUSTER, Topic.OUTPUT):
            known |= {field.name, field.keyword}
    known.remove("manifests")  # these are the positional arguments
    for name in arguments:
        if name not in known:
            raise TypeError(f"hookrace_check() got an unexpected keyword argument {name!r}")


def check_in_session(session: Session, paths: Sequence[PathLike], arguments: Mapping[str, Any]) -> Result:
    """Run a check on the clusters of the pytest run."""
    checks: Any = pipeline
    result: Result
    if not hasattr(checks, "Request"):
        configs = load_check_configs(manifests=paths, kubernetes_version=session.settings.kubernetes, **arguments)
        result = checks.run_check(configs, session)
        return Result.model_validate(result).model_copy(update={"fail_on": None})
    flags = {{"images": "image", "probes": "probe"}.get(name, name): value for name, value in arguments.items()}
    releases = flags.pop("releases", ())
    settings = SettingsFile.find(flags.pop("config", None)).read()
    chosen = settings.of_profiles(
        flags.pop("profile", ()), manifests=paths, kubernetes_version=session.settings.kubernetes, **flags
    )
    if releases and not paths:
        for options in chosen:
            options.manifests = []
    result = checks.Request(chosen, releases).run(lambda _: session)
    return Result.model_validate(result)
