"""Runs other programs: with a time limit, in a process group, and stopped when the run is."""

import os
import shlex
import signal
import subprocess
import tempfile
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import IO

from hookrace.core import stop
from hookrace.core.errors import MachineError

Command = Sequence[str | Path]


class Failed(MachineError):
    def __init__(self, message: str, errors: str = "", output: str = "") -> None:
        super().__init__(message)
        self.errors, self.output = errors, output


def without_proxies(env: Mapping[str, str]) -> dict[str, str]:
    return {key: value for key, value in env.items() if not key.lower().endswith("_proxy")}


def start(
    command: Command, env: Mapping[str, str] | None = None, cwd: Path | None = None, stdin: IO[bytes] | None = None
) -> subprocess.Popen[bytes]:
    pipe = subprocess.PIPE
    try:
        return subprocess.Popen(
            command, env=env, cwd=cwd, stdin=stdin or pipe, stdout=pipe, stderr=pipe, start_new_session=True
        )
    except OSError as error:
        raise MachineError(f"cannot run {command[0]}: {error.strerror}") from error


def end(process: subprocess.Popen[bytes]) -> None:
    for signum in (signal.SIGTERM, signal.SIGKILL):
        if process.poll() is not None:
            return
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signum)
        with suppress(subprocess.TimeoutExpired):
            process.wait(1)


def run(
    command: Command,
    *,
    env: Mapping[str, str] | None = None,
    cwd: Path | None = None,
    stdin: bytes | Path | None = None,
    timeout: float = 120,
    stoppable: bool = True,
    with_errors: bool = False,
    meanwhile: Callable[[], None] = lambda: None,
) -> str:
    """Return the command's output. Clean-up passes stoppable=False, as it runs after an interrupt.

    `meanwhile` is called five times a second, and ends the command by raising.
    """
    if stoppable:
        stop.check()
    with tempfile.TemporaryFile() if isinstance(stdin, bytes) else (stdin or Path(os.devnull)).open("rb") as source:
        if isinstance(stdin, bytes):
            source.write(stdin)
            source.seek(0)
        process = start(command, env, cwd, source)
    give_up = time.monotonic() + timeout
    pasteable = shlex.join(map(str, command))
    try:
        while True:
            with suppress(subprocess.TimeoutExpired):
                output, errors = process.communicate(timeout=0.2)
                break
            if stoppable:
                stop.check()
            meanwhile()
            if time.monotonic() > give_up:
                raise MachineError(f"this command did not finish in {timeout:.0f} s:\n  {pasteable}")
    finally:
        end(process)
    if process.returncode:
        said = (output + errors).decode(errors="replace").strip()[-3000:]
        raise Failed(
            f"this command exited with {process.returncode}:\n  {pasteable}\n{said}",
            errors.decode(errors="replace"),
            output.decode(errors="replace"),
        )
    if with_errors:
        output += errors
    return output.decode(errors="replace")
