"""Entry point: `python -m webhook_server COMMAND`. Imports are lazy, because dozens of pods can start at once."""

import os
import signal
import sys
from importlib import import_module


def main(command: str, arguments: list[str]) -> None:
    # A process with PID 1 ignores SIGTERM unless it installs a handler, which would delay the pod's termination.
    signal.signal(signal.SIGTERM, lambda *_: os._exit(0))
    if command == "webhook":
        from webhook_server import server

        server.main(arguments)
    elif command in ("stand-in", "swapper"):
        import_module(f"webhook_server.{command.replace('-', '_')}").main(*arguments)
    else:
        from webhook_server import workloads

        workloads.COMMANDS[command](*arguments)


if __name__ == "__main__":
    main(sys.argv[1], sys.argv[2:])
