"""Reads from a Dockerfile what it needs for a build, and which programs its image has."""

import json
import posixpath
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field

# BuildKit sets these arguments by itself.
AUTOMATIC_ARGUMENT = re.compile(r"(?i)(TARGET|BUILD)(PLATFORM|OS|ARCH|VARIANT)|(https?|ftp|no|all)_proxy")
_PLATFORM_OF_THE_RUNNER = {"TARGETOS": "linux", "TARGETARCH": "amd64", "TARGETPLATFORM": "linux/amd64"}
_VARIABLE = re.compile(r"\$(?:\{(?P<braced>\w+)(?::?-(?P<fallback>[^}]*))?\}|(?P<plain>\w+))")
_HERE_DOCUMENT = re.compile(r"""(?ms)<<-?["']?(\w+)["']?[^\n]*\n.*?^\s*\1$""")


@dataclass
class _Stage:
    name: str
    base: str
    instructions: list[tuple[str, str]] = field(default_factory=list)  # each keyword with the rest of its line


class Dockerfile:
    """A Dockerfile, as it is built with one target and one set of arguments."""

    def __init__(self, text: str, target: str = "", arguments: Mapping[str, str] | None = None) -> None:
        self.defaults: dict[str, str] = {}  # the default of each ARG, or "" if it has none
        self._variables = dict(_PLATFORM_OF_THE_RUNNER)
        self._stages: list[_Stage] = []
        for keyword, rest in _instructions(text):
            if keyword in ("ARG", "ENV"):
                self._declare(keyword, rest, arguments or {})
            elif keyword == "FROM" and (words := _without_flags(rest).split()):
                self._stages.append(_Stage(words[2].lower() if len(words) > 2 else "", self._expand(words[0])))
            elif self._stages:
                self._stages[-1].instructions.append((keyword, self._expand(rest)))
        targets = [stage for stage in self._stages if not target or stage.name == target.lower()]
        self._final_stages = self._with_earlier_stages(targets[-1:], copied_too=False)
        self._needed_stages = self._with_earlier_stages(targets[-1:], copied_too=True)

    @property
    def is_valid(self) -> bool:
        return bool(self._final_stages)

    @property
    def stage_names(self) -> list[str]:
        return [stage.name for stage in self._stages if stage.name]

    @property
    def entrypoint(self) -> str:
        """The program that the image starts, or "" if only its base image says so."""
        lines = [*_lines(self._final_stages, "CMD"), *_lines(self._final_stages, "ENTRYPOINT")]
        return next(iter(_words(lines[-1])), "") if lines else ""

    @property
    def file_names(self) -> set[str]:
        """The last part of each path that the image's own instructions name."""
        lines = _lines(self._final_stages, "COPY", "ADD", "ENTRYPOINT", "CMD", "RUN")
        return {posixpath.basename(word) for line in lines for word in _words(_without_flags(line))} - {""}

    @property
    def sources(self) -> list[list[str]]:
        """For each instruction that copies from the build context, the paths that it copies."""
        lines = [line for line in _lines(self._needed_stages, "COPY", "ADD") if "--from=" not in line]
        sources = [
            [word for word in _words(_without_flags(line))[:-1] if not re.search("://|^git@|^<<", word)]
            for line in lines
        ]
        return [paths for paths in sources if paths]

    @property
    def commands(self) -> list[str]:
        return _lines(self._needed_stages, "RUN")

    @property
    def missing_arguments(self) -> list[str]:
        """The arguments without a value that choose a base image or are part of a path."""
        texts = [*(stage.base for stage in self._needed_stages), *_lines(self._needed_stages, "COPY", "ADD")]
        texts += [word for command in self.commands for word in command.split() if word.startswith("./")]
        names = [match["braced"] or match["plain"] for text in texts for match in _VARIABLE.finditer(text)]
        return [
            name for name in dict.fromkeys(names) if name in self.defaults and not AUTOMATIC_ARGUMENT.fullmatch(name)
        ]

    def _declare(self, keyword: str, rest: str, arguments: Mapping[str, str]) -> None:
        for name, value in re.findall(r"""(?:^|\s)(\w+)(?:=("[^"]*"|\S*))?""", rest):
            expanded = self._expand(value.strip("\"'"))
            if keyword == "ARG":
                self.defaults[name] = expanded or self.defaults.get(name, "")
                expanded = arguments.get(name, expanded)
            if expanded:
                self._variables[name] = expanded

    def _expand(self, text: str) -> str:
        """Replace the variables that have a value, and keep the others as they are written."""

        def value_of(match: re.Match[str]) -> str:
            fallback = match[0] if match["fallback"] is None else match["fallback"]
            return self._variables.get(match["braced"] or match["plain"], fallback)[:1000]

        return _VARIABLE.sub(value_of, text)

    def _with_earlier_stages(self, stages: list[_Stage], *, copied_too: bool) -> list[_Stage]:
        """Add the stages that these stages are based on, and with `copied_too` the stages that they copy from."""
        found = []
        names: set[str] = set()
        for number, stage in reversed(list(enumerate(self._stages))):
            if any(stage is wanted for wanted in stages) or names & {stage.name, str(number)}:
                found.append(stage)
                names.add(stage.base.lower())
                if copied_too:
                    names.update(
                        re.findall(r"from=([\w.-]+)", " ".join(rest for _, rest in stage.instructions).lower())
                    )
        return found[::-1]


def _instructions(text: str) -> Iterator[tuple[str, str]]:
    text = re.sub(r"(?m)^[ \t]*(#.*)?\n", "", text.removeprefix("\ufeff") + "\n")
    text = _HERE_DOCUMENT.sub("<<document .", re.sub(r"\\[ \t]*\n", " ", text))
    for line in text.splitlines():
        if len(words := line.split(maxsplit=1)) == 2:
            yield words[0].upper(), words[1].strip()


def _lines(stages: list[_Stage], *keywords: str) -> list[str]:
    return [rest for stage in stages for keyword, rest in stage.instructions if keyword in keywords]


def _without_flags(line: str) -> str:
    return re.sub(r"^(--\S+\s+)*", "", line)


def _words(line: str) -> list[str]:
    """Split an instruction's arguments, which are either a JSON list or plain words."""
    with suppress(ValueError, RecursionError):
        if isinstance(words := json.loads(line), list):
            return list(map(str, words))
    return [word.strip("\"'") for word in line.split()]
