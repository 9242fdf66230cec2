"""The vocabulary in which `Config` declares an option."""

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
    """What an option is about. Callers select options by topic, so that none of them has to list options."""

    INSTALL = auto()  # what is installed. These are also the arguments of the `hookrace` marker
    CHECK = auto()  # which situations a check runs, and how
    SCENARIOS = auto()  # which variants `run` and `sweep` run, and how
    CLUSTER = auto()  # how the kind cluster is made. Under pytest, pytest's own options decide this
    OUTPUT = auto()  # the reports and the exit status. Under pytest, pytest's own options decide this
    SETTINGS = auto()  # which settings file and which profile to read


class Paths(Enum):
    """Whether an option's values are paths, which in a settings file count from the file's folder."""

    NEVER = auto()
    ALWAYS = auto()  # except for `-`, `git:REF` and URLs
    IF_THEY_EXIST = auto()  # any other value is the name of an image or of a program


class Replay(Enum):
    """How the command that replays a run treats an option."""

    REPEAT = auto()  # it repeats the value
    OMIT = auto()  # it leaves the option out, because the option does not change what happens in the cluster
    OMIT_UNLESS_SWITCHED_OFF = auto()  # it only repeats a --no-NAME that overrode the settings file


@dataclass(frozen=True)
class Flag:
    """How some commands take an option on the command line."""

    commands: tuple[Command, ...]
    metavar: str  # empty for a switch
    help: str
    _: KW_ONLY
    name: str = ""  # if it differs from the option's name
    short: str = ""
    positional: bool = False
    required: bool = False
    negatable: bool = False  # whether a switch also has a --no-NAME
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
