"""Reads the `docker build` commands of a Makefile as text, because even `make -n` runs the Makefile's programs."""

import re
import shlex
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase

from hookrace.init.images.repository_files import RepositoryFiles, folder_of, join

UNKNOWN = "\N{REPLACEMENT CHARACTER}"  # takes the place of a value that only running make would show
_ASSIGNMENT = re.compile(r"(?:(?:export|override)\s+)*(?P<name>[\w.-]+)\s*(?P<operator>[?+!]?|:{1,3})=\s*(?P<value>.*)")
_RULE = re.compile(r"(?P<targets>[^\s:=][^:=]*)::?(?P<rest>.*)")
_INNERMOST_REFERENCE = re.compile(r"\$\((?P<round>[^()$]*)\)|\$\{(?P<curly>[^{}$]*)\}")
_SHELL_DOLLAR = "\0"
_MAX_EXPANSIONS, _MAX_LENGTH = 20, 20_000
_FLAGS_WITHOUT_A_VALUE = (
    "--load",
    "--push",
    "--pull",
    "--no-cache",
    "--rm",
    "--force-rm",
    "--quiet",
    "-q",
    "--squash",
    "--provenance",
    "--sbom",
)
_LONG_FLAGS = {"-t": "--tag", "-f": "--file", "-o": "--output"}
_ENGINES = ("docker", "podman", "nerdctl", "buildx", "docker-buildx", UNKNOWN)


@dataclass(frozen=True)
class BuildCommand:
    """One `docker build` in a recipe. Its paths count from the repository's root."""

    folder: str  # where make runs
    make_target: str
    is_whole_recipe: bool  # True if the target has no prerequisite and no other command
    engine: str
    flags: Sequence[tuple[str, str]]
    context: str

    def values_of(self, flag: str) -> list[str]:
        return [value for name, value in self.flags if name == flag]

    @property
    def dockerfile(self) -> str:
        given = self.values_of("--file")
        return join(self.folder, given[-1]) if given else join(self.context, "Dockerfile")

    @property
    def build_arguments(self) -> dict[str, str]:
        """The arguments whose values are written out in the Makefile."""
        pairs = (value.partition("=") for value in self.values_of("--build-arg"))
        return {name: value for name, _, value in pairs if value and UNKNOWN not in name + value}


def build_commands(files: RepositoryFiles, makefile: str, given: Mapping[str, str] | None = None) -> list[BuildCommand]:
    """Return the Makefile's build commands. `given` are the variables on make's command line."""
    reader = _MakefileReader(files, folder_of(makefile), given or {})
    reader.read(makefile)
    return list(reader.build_commands())


def text_with_includes(files: RepositoryFiles, makefile: str) -> str:
    reader = _MakefileReader(files, folder_of(makefile), {})
    reader.read(makefile)
    return "\n".join(map(files.read, sorted(reader.read_files)))


class _MakefileReader:
    def __init__(self, files: RepositoryFiles, folder: str, given: Mapping[str, str]) -> None:
        self._files, self._folder, self._given = files, folder, given
        self._variables = {"CURDIR": ".", "PWD": "."}
        self._variables_by_target: dict[str, dict[str, str]] = {}
        self._recipes: dict[str, list[str]] = {}
        self._has_prerequisites: set[str] = set()
        self.read_files: set[str] = set()

    def read(self, path: str) -> None:
        self.read_files.add(path)
        targets: list[str] = []
        open_conditionals = 0
        for raw_line in re.sub(r"\\\n\s*", " ", self._files.read(path)).splitlines():
            line = raw_line.partition("#")[0].strip()
            if raw_line.startswith("\t") and targets:
                for target in targets:
                    self._recipes.setdefault(target, []).append(raw_line.strip().lstrip("@-+"))
            elif re.match(r"ifn?(eq|def)\b|endif\b", line):
                open_conditionals += -1 if line.startswith("endif") else 1
            elif assignment := _ASSIGNMENT.fullmatch(line):
                _assign(self._variables, assignment, is_conditional=open_conditionals > 0)
                targets = []
            elif include := re.fullmatch(r"[-s]?include\s+(.*)", line):
                self._include(self._expand(include[1]).split())
            elif rule := _RULE.fullmatch(line):
                targets = self._expand(rule["targets"]).split()
                self._read_rule(targets, rule["rest"].strip())

    def build_commands(self) -> Iterator[BuildCommand]:
        for target, recipe in self._recipes.items():
            lines = [_shell_commands(self._expand(line, target)) for line in recipe]
            doing_something = [words for line in lines for words in line if words[0] != "echo"]
            is_whole_recipe = len(doing_something) == 1 and target not in self._has_prerequisites
            for line in lines:
                folder = self._folder
                for words in line:
                    if words[0] == "cd" and len(words) == 2:
                        folder = join(folder, words[1])
                    elif command := _parse_build(words, folder, target, is_whole_recipe=is_whole_recipe):
                        yield command

    def _read_rule(self, targets: list[str], rest: str) -> None:
        for target in targets:
            if assignment := _ASSIGNMENT.fullmatch(rest):
                variables = self._variables_by_target.setdefault(target, {})
                if assignment["operator"] != "?" or assignment["name"] not in self._variables:
                    _assign(variables, assignment, is_conditional=False)
            elif rest:
                self._has_prerequisites.add(target)

    def _include(self, names: list[str]) -> None:
        for name in names:
            pattern = join(self._folder, name)
            for path in sorted(path for path in self._files.paths if fnmatchcase(path, pattern)):
                if path not in self.read_files:
                    self.read(path)

    def _expand(self, text: str, target: str = "") -> str:
        variables = {**self._variables, **self._variables_by_target.get(target, {}), **self._given}

        def value_of(match: re.Match[str]) -> str:
            name = match["round"] or match["curly"] or ""
            if name in ("shell pwd", "shell pwd -P"):
                return "."
            return variables.get(name, "") if re.fullmatch(r"[\w.-]+", name) else UNKNOWN

        for _ in range(_MAX_EXPANSIONS):
            text = _INNERMOST_REFERENCE.sub(value_of, text.replace("$$", _SHELL_DOLLAR)[:_MAX_LENGTH])
        return re.sub(rf"[${_SHELL_DOLLAR}](\([^)]*\)|\{{[^}}]*\}}|\w+|.?)|`[^`]*`", UNKNOWN, text)


def _assign(variables: dict[str, str], assignment: re.Match[str], *, is_conditional: bool) -> None:
    name, operator = assignment["name"], assignment["operator"]
    value = UNKNOWN if is_conditional or operator == "!" else assignment["value"]
    if operator == "+":
        variables[name] = f"{variables.get(name, '')} {value}"
    elif operator != "?" or name not in variables:
        variables[name] = value


def _shell_commands(line: str) -> list[list[str]]:
    lexer = shlex.shlex(line, posix=True, punctuation_chars=";&|")
    lexer.whitespace_split = True
    commands: list[list[str]] = [[]]
    try:
        for word in lexer:
            if word.strip(";&|"):
                commands[-1].append(word)
            else:
                commands.append([])
    except ValueError:  # A quote is not closed.
        return [[UNKNOWN]]
    return [words for words in commands if words]


def _parse_build(words: list[str], folder: str, target: str, *, is_whole_recipe: bool) -> BuildCommand | None:
    if "build" not in words:
        return None
    before, after = words[: words.index("build")], iter(words[words.index("build") + 1 :])
    engine = next((word for word in before if word.rpartition("/")[2] in _ENGINES), None)
    flags, paths = [], []
    for word in after:
        name, equals, value = word.partition("=")
        if not word.startswith("-"):
            paths.append(word)
        else:
            takes_next_word = not equals and name not in _FLAGS_WITHOUT_A_VALUE
            flags.append((_LONG_FLAGS.get(name, name), next(after, "") if takes_next_word else value))
    known_paths = [path for path in paths if UNKNOWN not in path]
    if not engine or len(known_paths) != 1:
        return None
    # A word that is not known may be any flag, such as --push.
    is_whole_recipe = is_whole_recipe and known_paths == paths
    return BuildCommand(folder, target, is_whole_recipe, engine, flags, join(folder, known_paths[0]))
