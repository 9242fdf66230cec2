"""The types that `Config` uses to declare an option."""

from dataclasses import KW_ONLY, dataclass
from enum import Enum, StrEnum, auto
from typing import Any


class Command(StrEnum):
    """A `hookrace` command whose flags come from `Config`."""

    CHECK = "check"
    RUN = "run"
    SWEEP = "sweep"
    REPORT = "report"
    DOCTOR = "doctor"
    UP = "up"


class Topic(Enum):
    """The category of an option. Callers select options by topic, so that no caller needs its own list of options."""

    INSTALL = auto()  # what is installed. These are also the arguments of the `hookrace` marker
    CHECK = auto()  # which situations a check runs, and how
    SCENARIOS = auto()  # which variants `run` and `sweep` run, and how
    CLUSTER = auto()  # how the kind cluster is made. Under pytest, pytest's own options decide this
    OUTPUT = auto()  # the reports and the exit status. Under pytest, pytest's own options decide this
    SETTINGS = auto()  # which settings file and which profile to read


class Paths(Enum):
    """Whether an option's values are paths. Paths in a settings file are relative to the folder of that file."""

    NEVER = auto()
    ALWAYS = auto()  # except for `-`, `git:REF` and URLs
    IF_THEY_EXIST = auto()  # a path if the file exists; otherwise the name of an image or a program


class Replay(Enum):
    """How an option appears in a replay command, which is the command line that reports print to reproduce a run."""

    REPEAT = auto()  # the command repeats the value
    OMIT = auto()  # the command omits the option, which does not affect what happens in the cluster
    OMIT_UNLESS_SWITCHED_OFF = auto()  # the command includes only a --no-NAME that overrode the settings file


@dataclass(frozen=True)
class Flag:
    """The command-line form of an option, for the commands listed in `commands`."""

    commands: tuple[Command, ...]
    metavar: str  # the placeholder for the value in --help; empty for a boolean flag
    help: str
    _: KW_ONLY
    name: str = ""  # the flag's name, if it differs from the option's name
    short: str = ""  # a one-letter alias, without the dash
    positional: bool = False
    required: bool = False
    negatable: bool = False  # whether a boolean flag also has a --no-NAME form
    minimum: int | None = None
    maximum: int | None = None


class Option:
    """The declaration of one field of `Config`. It has several flags if commands spell or explain it differently."""

    def __init__(
        self,
        topic: Topic,
        *flags: Flag,
        paths: Paths = Paths.NEVER,
        replay: Replay = Replay.REPEAT,
        keyword: str = "",
        private: bool = False,
    ) -> None:
        self.topic = topic
        self.flags = flags
        self.paths = paths
        self.replay = replay
        self.keyword = keyword  # the name of its Python argument, if that differs from the field's name
        self.private = private  # whether its values may hold secrets, and so must stay out of reports


@dataclass(frozen=True, kw_only=True)
class OptionField:
    """One option as the front ends see it: a field of `Config`, joined with what its `Option` declares."""

    name: str
    keyword: str  # the name of its argument in the pytest fixture and marker
    value_type: type  # str, int or bool. For a repeatable option, the type of one value
    is_repeatable: bool
    default: Any
    topic: Topic
    flags: tuple[Flag, ...]
    paths: Paths
    replay: Replay
    private: bool

    @property
    def public_name(self) -> str:
        """The name of its flag, setting and Action input, such as `helm-set` or `from`."""
        return self.name.strip("_").replace("_", "-")

    def flag_for(self, command: Command) -> Flag | None:
        """Return how `command` takes this option, or None if it does not take it."""
        return next((flag for flag in self.flags if command in flag.commands), None)
