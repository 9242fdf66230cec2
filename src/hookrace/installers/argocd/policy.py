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
# jq runs in this process, and the expression comes from the input. These definitions replace the ways in which jq can
# read the environment and files, or write the live object to the terminal.
_JQ_SANDBOX = (
    "def env: {}; def modulemeta: {}; def get_search_list: []; def debug: .; def debug(message): .; def stderr: .; "
    "def halt_error: empty; def halt_error(status): empty; {} as $ENV | "
)


@dataclass(frozen=True)
class ApplicationPolicy(SyncPolicy):
    """The defaults are those of an automated sync that prunes and self-heals."""

    sync_options: Sequence[str] = ()
    retry_seconds: float = 155  # from the first failed sync to the last retry


@dataclass(frozen=True)
class IgnoredDifference(IgnoreRule):
    """One entry of ignoreDifferences. It can also name fields by jq expressions, or by their field managers."""

    jq_expressions: Sequence[str] = ()
    managers: Sequence[str] = ()

    def covers(self, live: Object, path: FieldPath) -> bool:
        if super().covers(live, path):
            return True
        return self.targets(live) and any(manager in self.managers for manager in managers_of(live, path))

    def _ignored_paths(self, live: Object) -> Iterator[list[str]]:
        yield from super()._ignored_paths(live)
        for expression in self.jq_expressions:
            with suppress(ValueError):  # Argo CD skips an expression that does not fit the object.
                for path in islice(compile_jq_path(expression).input_value(live), _MAX_PATHS_PER_EXPRESSION):
                    yield [str(step) for step in path]


def compile_jq_path(expression: str) -> Any:
    """Return a jq program that lists the paths which the expression selects. Raise ValueError if it is not jq."""
    return jq.compile(f"{_JQ_SANDBOX}path({expression})")
