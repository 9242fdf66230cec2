"""Runs other programs with a time limit, and terminates them when the run is interrupted."""

import os
import shlex
import signal
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO

from hookrace.core import stop
from hookrace.core.errors import MachineError

CommandLine = Sequence[str | Path]

_POLL_SECONDS = 0.2
_QUOTED_CHARACTERS = 3000  # how much of a failed command's output the error message includes


class CannotStart(MachineError):
    """The program is missing, or cannot be executed."""


class TimedOut(MachineError):
    """The command was still running at its time limit."""


class Failed(MachineError):
    """The command exited with an error. `errors` is its standard error, and `output` its standard output."""

    def __init__(self, message: str, errors: str = "", output: str = "") -> None:
        super().__init__(message)
        self.errors = errors
        self.output = output


class Process:
    """A command that was started by `running`. `stdout` and `stderr` are set when the command exits."""

    def __init__(
        self, command: CommandLine, child: subprocess.Popen[bytes], timeout: float, interruptible: bool
    ) -> None:
        self._command_line = shlex.join(map(str, command))
        self._child = child
        self._timeout = timeout
        # Use real time, because tests can replace `clock`, but a child process runs in real time.
        self._deadline = time.monotonic() + timeout
        self._stoppable = interruptible
        self._has_ended = False
        self.stdout = b""
        self.stderr = b""

    @property
    def exit_status(self) -> int:
        return self._child.returncode

    def wait(self, seconds: float = _POLL_SECONDS) -> bool:
        """Wait for up to `seconds`, and return True if the command has ended. Raise TimedOut at its time limit."""
        if not self._has_ended:
            with suppress(subprocess.TimeoutExpired):
                stdout, self.stderr = self._child.communicate(timeout=seconds)
                self.stdout = stdout or b""  # None if it went to a file
                self._has_ended = True
        if self._has_ended:
            return True
        if self._stoppable:
            stop.raise_if_requested()
        if time.monotonic() > self._deadline:
            raise TimedOut(f"this command did not finish in {self._timeout:.0f} s:\n  {self._command_line}")
        return False

    def output(self, *, with_errors: bool = False) -> str:
        """Return what the command printed, or raise Failed if it exited with an error."""
        self.raise_if_failed()
        printed = self.stdout + self.stderr if with_errors else self.stdout
        return printed.decode(errors="replace")

    def raise_if_failed(self) -> None:
        if self.exit_status:
            output = self.stdout.decode(errors="replace")
            errors = self.stderr.decode(errors="replace")
            printed = (output + errors).strip()[-_QUOTED_CHARACTERS:]
            message = f"this command exited with {self.exit_status}:\n  {self._command_line}\n{printed}"
            raise Failed(message, errors, output)


def run(
    command: CommandLine,
    *,
    env: Mapping[str, str] | None = None,
    cwd: Path | None = None,
    stdin: bytes | Path | None = None,
    timeout: float = 120,
    interruptible: bool = True,
    with_errors: bool = False,
    meanwhile: Callable[[], None] = lambda: None,
) -> str:
    """Run a command to completion and return its output, or raise Failed.

    An interrupt such as Ctrl-C normally terminates the command. Cleanup code passes stoppable=False, because it must
    run after an interrupt. `with_errors` appends stderr to the output. `meanwhile` is called repeatedly while the
    command runs.
    """
    with running(command, env=env, cwd=cwd, stdin=stdin, timeout=timeout, interruptible=interruptible) as process:
        while not process.wait():
            meanwhile()
    return process.output(with_errors=with_errors)


def run_unchecked(
    command: CommandLine,
    *,
    env: Mapping[str, str] | None = None,
    cwd: Path | None = None,
    stdout: IO[bytes] | None = None,
    timeout: float = 120,
) -> Process:
    """Run one of the user's tools to completion, and return the process regardless of its exit status.

    The tool keeps the user's terminal, so that git, ssh or a credential helper can ask for a passphrase.
    """
    with running(command, env=env, cwd=cwd, stdout=stdout, timeout=timeout, detached=False) as process:
        while not process.wait():
            pass
    return process


@contextmanager
def running(
    command: CommandLine,
    *,
    env: Mapping[str, str] | None = None,
    cwd: Path | None = None,
    stdin: bytes | Path | None = None,
    stdout: IO[bytes] | None = None,
    timeout: float = 120,
    interruptible: bool = True,
    detached: bool = True,
) -> Iterator[Process]:
    """Start a command that the caller polls with `Process.wait`. Leaving the `with` block terminates the command."""
    if interruptible:
        stop.raise_if_requested()
    with _as_file(stdin) as source:
        child = start(command, env, cwd, source, stdout, detached=detached)
    try:
        yield Process(command, child, timeout, interruptible)
    finally:
        end(child)


def start(
    command: CommandLine,
    env: Mapping[str, str] | None = None,
    cwd: Path | None = None,
    stdin: IO[bytes] | None = None,
    stdout: IO[bytes] | None = None,
    *,
    detached: bool = True,
) -> subprocess.Popen[bytes]:
    """Start a command with pipes and without a time limit. The caller must terminate the command with `end`.

    A detached command has its own process group. Ctrl-C therefore does not reach the command, and `end` also terminates
    its child processes.
    """
    try:
        return subprocess.Popen(
            command,
            env=env,
            cwd=cwd,
            stdin=stdin or subprocess.PIPE,
            stdout=stdout or subprocess.PIPE,
            stderr=subprocess.PIPE,
            start_new_session=detached,
        )
    except OSError as error:
        raise CannotStart(f"cannot run {command[0]}: {error.strerror}") from error


def end(child: subprocess.Popen[bytes]) -> None:
    """Ask a command to stop, and kill it if it is still running a second later."""
    for signum in (signal.SIGTERM, signal.SIGKILL):
        if child.poll() is not None:
            return
        # macOS raises PermissionError for a process group whose members have all exited.
        with suppress(ProcessLookupError, PermissionError):
            if os.getpgid(child.pid) == child.pid:
                os.killpg(child.pid, signum)
            else:
                child.send_signal(signum)
        with suppress(subprocess.TimeoutExpired):
            child.wait(1)


def without_proxies(env: Mapping[str, str]) -> dict[str, str]:
    return {key: value for key, value in env.items() if not key.lower().endswith("_proxy")}


@contextmanager
def _as_file(stdin: bytes | Path | None) -> Iterator[IO[bytes]]:
    """Give a command its input as a file, so that nothing has to feed a pipe while the command is polled."""
    if isinstance(stdin, bytes):
        with tempfile.TemporaryFile() as file:
            file.write(stdin)
            file.seek(0)
            yield file
    else:
        with (stdin or Path(os.devnull)).open("rb") as file:
            yield file
