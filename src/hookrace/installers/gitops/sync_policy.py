"""What an Application, a Kustomization or a HelmRelease tells its controller about syncing."""

import json
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import islice
from typing import Any

import jq

from hookrace.core.kube import Object, dig, group_of, name_of, namespace_of, version_of

Path = tuple[str | int, ...]
_MOST_PATHS = 10_000
# jq runs in this process, and the expression is the input's. These definitions take the place of jq's own ways to read
# the environment and files, and to write the live object to the terminal.
_CONFINED = (
    "def env: {}; def modulemeta: {}; def get_search_list: []; def debug: .; def debug(message): .; def stderr: .; "
    "def halt_error: empty; def halt_error(status): empty; {} as $ENV | "
)


def compiled_path(expression: str) -> Any:
    """One of Argo CD's jqPathExpressions. Raises ValueError if it is not jq."""
    return jq.compile(f"{_CONFINED}path({expression})")


@dataclass(frozen=True)
class Ignored:
    """Differences that are no drift. `target` has a regular expression for the group, the kind and so on."""

    target: Mapping[str, str] = field(default_factory=dict)
    pointers: Sequence[str] = ()
    expressions: Sequence[str] = ()  # of jq
    managers: Sequence[str] = ()

    def covers(self, live: Object, path: Path) -> bool:
        facts = {"group": group_of(live), "version": version_of(live), "kind": live["kind"]}
        facts |= {"name": name_of(live), "namespace": namespace_of(live)}
        if not all(re.fullmatch(pattern, facts[name]) for name, pattern in self.target.items()):
            return False
        steps = [str(each) for each in path]
        if any(each == steps[: len(each)] for each in self._prefixes(live)):
            return True
        return any(each in self.managers for each in managers_of(live, path))

    def _prefixes(self, live: Object) -> Iterator[list[str]]:
        for each in self.pointers:
            yield [step.replace("~1", "/").replace("~0", "~") for step in each.split("/")[1:]]
        for each in self.expressions:
            with suppress(ValueError):  # Argo CD passes over one that does not fit the object
                paths = islice(compiled_path(each).input_value(live), _MOST_PATHS)
                yield from ([str(step) for step in one] for one in paths)


@dataclass(frozen=True)
class Sync:
    """The defaults are those of `--tool argocd` and `--tool flux`, where no such object says more."""

    is_declared: bool = False
    prunes: bool = True
    heals: bool = True
    options: Sequence[str] = ()  # as Argo CD's syncOptions, or the names of Flux's switches
    ignored: Sequence[Ignored] = ()
    retry_seconds: float = 155  # from Argo CD's first failed sync to its last retry
    install_retries: int = 0  # a HelmRelease's install.remediation.retries. A negative number means no limit

    def ignores(self, live: Object, path: Path) -> bool:
        return any(each.covers(live, path) for each in self.ignored)


def managers_of(live: Object, path: Path) -> list[str]:
    entries = dig(live, "metadata", "managedFields", default=[])
    return list(dict.fromkeys(each["manager"] for each in entries if _owns(each["fieldsV1"], live, path)))


def _owns(fields: Object, value: Any, path: Path) -> bool:
    """`fields` is a manager's set. Where that ends early, the manager has all that is below."""
    for step in path:
        if not fields:
            return True
        try:
            value = value[step]
        except (LookupError, TypeError):
            return False
        keys = [f"f:{step}"] if isinstance(step, str) else [key for key in fields if _is_the_key(key, value)]
        if not keys or keys[0] not in fields:
            return False
        fields = fields[keys[0]]
    return True


def _is_the_key(key: str, item: Any) -> bool:
    return key.startswith("k:") and isinstance(item, dict) and json.loads(key[2:]).items() <= item.items()
