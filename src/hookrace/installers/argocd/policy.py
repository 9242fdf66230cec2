"""An Application's sync policy and its ignoreDifferences."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice
from typing import Any, Literal

import jq

from hookrace.core.kube import Object
from hookrace.core.tree_diff import FieldPath
from hookrace.installers.argocd.sync_annotations import options_of
from hookrace.installers.argocd.versions import Feature, Version
from hookrace.installers.gitops.managed_fields import managers_of
from hookrace.installers.gitops.sync_policy import IgnoreRule, SyncPolicy

_MAX_PATHS_PER_EXPRESSION = 10_000
# jq runs inside this process, and the expression comes from the user's input. These definitions disable the jq builtins
# that could read the environment or files, or print the live object to the terminal.
_JQ_SANDBOX = (
    "def env: {}; def modulemeta: {}; def get_search_list: []; def debug: .; def debug(message): .; def stderr: .; "
    "def halt_error: empty; def halt_error(status): empty; {} as $ENV | "
)


@dataclass(frozen=True)
class ApplicationPolicy(SyncPolicy):
    """An Application's sync settings. The defaults describe an automated sync that prunes and self-heals."""

    sync_options: Sequence[str] = ()
    retry_seconds: float = 310  # the time from the first failed sync to the last retry: 10 + 20 + 40 + 80 + 160 s
    is_assumed: bool = False  # True if the input has no Application
    version: Version | None = None  # the version of Argo CD, if the input installs it
    kinds_with_custom_health_checks: Sequence[tuple[str, str]] = ()  # globs for the group and the kind

    def switches_off(self, action: Literal["Prune", "Delete"], obj: Object) -> bool:
        """Return True if the object's own sync option is false, or else the Application's."""
        options = options_of(obj)
        if Feature.KEEP_OBJECTS_OF_AN_APPLICATION.exists_in(self.version):
            options += self.sync_options
        return next((option for option in options if option.startswith(f"{action}=")), "") == f"{action}=false"

    def skips_dry_run_on_missing_resource(self, obj: Object) -> bool:
        """Return True if a sync may begin although the API server does not know the object's kind."""
        inherited = self.sync_options if Feature.SKIP_DRY_RUN_FOR_AN_APPLICATION.exists_in(self.version) else ()
        return "SkipDryRunOnMissingResource=true" in (*options_of(obj), *inherited)


@dataclass(frozen=True)
class IgnoredDifference(IgnoreRule):
    """One entry of ignoreDifferences. It can also name fields by jq expressions, or by their field managers."""

    jq_expressions: Sequence[str] = ()
    managers: Sequence[str] = ()

    def ignores_field(self, live: Object, path: FieldPath) -> bool:
        if super().ignores_field(live, path):
            return True
        return self.selects_object(live) and any(manager in self.managers for manager in managers_of(live, path))

    def _ignored_paths(self, live: Object) -> Iterator[list[str]]:
        yield from super()._ignored_paths(live)
        for expression in self.jq_expressions:
            with suppress(ValueError):  # Argo CD skips an expression that fails on the object.
                for path in islice(compile_jq_path(expression).input_value(live), _MAX_PATHS_PER_EXPRESSION):
                    yield [str(step) for step in path]


def compile_jq_path(expression: str) -> Any:
    """Return a jq program that lists the paths which the expression selects. Raise ValueError for invalid jq."""
    return jq.compile(f"{_JQ_SANDBOX}path({expression})")
