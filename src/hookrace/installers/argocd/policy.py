"""An Application's sync policy and its ignoreDifferences."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice
from typing import Any

import jq

from hookrace.core.kube import Object
from hookrace.core.tree_diff import FieldPath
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
    retry_seconds: float = 155  # the time from the first failed sync to the last retry: 5 + 10 + 20 + 40 + 80 s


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
