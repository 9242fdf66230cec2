"""How a user named a subject, and the words that name it again."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from hookrace.install import saved_inputs
from hookrace.installers.releases import Input, Release, inputs_of
from hookrace.privacy import HIDDEN


@dataclass(frozen=True)
class Arguments:
    common: Input  # the one install, or else what is given for all the releases
    releases: Sequence[Release] = ()
    config: str | None = None  # the file that has them
    workload: str | None = None
    probes: Sequence[str] = ()
    pull: bool = False

    @property
    def inputs(self) -> list[Input]:
        return inputs_of(self.releases, self.common) if self.releases else [self.common]

    def flags(self, helm_sets: str = HIDDEN) -> list[str]:
        words = [word for each in self.probes for word in ("--probe", each)]
        words += [] if self.workload is None else ["--workload", self.workload]
        return [*words, *self.common.flags(helm_sets), *(["--pull"] if self.pull else [])]

    def for_a_replay(self, stdin: bytes) -> tuple[list[str], list[str]]:
        """Its paths and its flags, with saved copies in place of standard input and of what no file has."""
        sets = self.common.helm.sets
        flags = self.flags(saved_inputs.saved_sets(sets) if sets else "")
        if self.releases:
            flags = ["--config", self.config or saved_inputs.saved_settings("".join(map(_table, self.inputs))), *flags]
        paths, flags = (
            [saved_inputs.saved_stdin(stdin) if each == "-" else each for each in words]
            for words in (self.common.paths, flags)
        )
        return paths, flags


def _table(release: Input) -> str:
    """JSON's strings and lists are TOML's too. Paths count from a settings file's folder, so they are made absolute."""
    paths = {"manifests": release.paths, "then": release.then, "from": release.earlier, "values": release.helm.values}
    fields = {
        "name": release.name,
        "namespace": release.namespace,
        "tool": release.tool,
        "chart-version": release.chart_version,
        "helm-set": release.helm.sets,
        "registered": release.registered and _absolute(release.registered),
        **{key: [_absolute(each) for each in given] for key, given in (paths | {"image": release.images}).items()},
    }
    return "[[release]]\n" + "".join(
        f"{key} = {json.dumps(each, ensure_ascii=False)}\n" for key, each in fields.items() if each
    )


def _absolute(given: str) -> str:
    return str(Path(given).absolute()) if Path(given).exists() else given
