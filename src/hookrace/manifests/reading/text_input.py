"""Reads standard input, and decodes text in the encodings that editors and shells write."""

import json
import sys
from typing import BinaryIO, NamedTuple

from hookrace.core.errors import InputError
from hookrace.manifests.reading.limits import MAX_BYTES

STDIN = "<stdin>"  # the name of standard input in messages
SAVED_STDIN_SUFFIX = ".stdin"  # marks a file that holds the standard input of an earlier run
SUFFIXES = (".yaml", ".yml", ".json")  # when a folder is searched, files with these suffixes are read as manifests
_BYTE_ORDER_MARK = "\ufeff"
_DOS_END_OF_FILE = "\x1a"


class Source(NamedTuple):
    """The bytes of one input, and its name in messages."""

    name: str
    data: bytes


def read_stdin(stdin: BinaryIO | None = None) -> bytes:
    """Return standard input. Raise InputError if it is a terminal.

    At most MAX_BYTES + 1 bytes are read, which lets the caller detect an oversized input.
    """
    stream = stdin or sys.stdin.buffer
    if stream.isatty():
        raise InputError(f"{STDIN}: nothing is piped in. Try `helm template CHART | hookrace check -`.")
    return stream.read(MAX_BYTES + 1)


def decode(source: Source) -> str:
    """Return the source's UTF-8, UTF-16 or UTF-32 text, with Unix line ends and without byte-order marks."""
    try:
        text = source.data.decode(json.detect_encoding(source.data))
    except UnicodeDecodeError as error:
        line = source.data.count(b"\n", 0, error.start) + 1
        encoding = error.encoding.upper()
        raise InputError(f"{source.name}:{line}: this is not {encoding} text. Save it as UTF-8.") from None
    text = text.replace("\r\n", "\n").replace("\r", "\n")
    # Joining files with `cat` leaves their byte-order marks in the middle.
    return text.replace(f"\n{_BYTE_ORDER_MARK}", "\n").lstrip(_BYTE_ORDER_MARK).rstrip(_DOS_END_OF_FILE)
