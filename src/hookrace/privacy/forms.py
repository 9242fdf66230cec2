"""The forms in which a message can hold a private value: whole, re-encoded, or only a piece of it."""

import base64
import re
from collections.abc import Iterator
from contextlib import suppress
from functools import lru_cache
from typing import NamedTuple
from urllib.parse import quote, quote_plus

from hookrace.privacy.tokens import tokens_of, unquoted
from hookrace.privacy.vocabulary import reads_like_a_message

SHORTEST = 4  # a shorter form would blank parts of nearly every line
_SHORTEST_RUN = 6
_LONGEST_PASSWORD = 200  # a longer value is a file, and may hold ordinary text
_LONGEST_LINE = 2000  # of a longer line, only the words are looked for
_CUT_BY_GO_YAML = 7  # it quotes this many characters of a value that has the wrong type
_FIELD = re.compile(r"""[^\s"'`=,;:@/&?()\[\]{}<>|\\]+""")
_AFTER_A_SHORT_FLAG = re.compile(r"(?<!\S)-[a-zA-Z](\S.*)")  # as in mysql -pPASSWORD
_WHERE_PASSWORDS_STAND = tuple(map(re.compile, (r"\S+", r"[=:](\S+)", r"://[^:/\s]*:(\S+)@")))
_WORD = re.compile(r"[^\W_]+")


class Forms(NamedTuple):
    """The texts are unquoted."""

    values: frozenset[str]  # the value, its lines and its encodings
    pieces: frozenset[str]  # of a file, a URL or a command, any of which may be a password
    pattern: re.Pattern[str] | None  # for a short value that is mostly quotes and backslashes


@lru_cache(maxsize=1 << 14)  # every variant of an install has nearly the same values
def forms_of(value: str) -> Forms:
    values: set[str] = set()
    pieces: set[str] = set()
    for text in with_base64_taken_off(value):
        lines = {line for line in text.splitlines() if len(line) <= _LONGEST_LINE}
        lines.update([rest for line in lines for rest in _AFTER_A_SHORT_FLAG.findall(line)])
        values |= lines
        pieces.update(_FIELD.findall(text), _WORD.findall(text))
        pieces.update(word for line in lines for pattern in _WHERE_PASSWORDS_STAND for word in pattern.findall(line))
        pieces.update(run for line in lines for run in _runs_of_tokens(line))
        if len(text) <= _LONGEST_LINE:
            values.update(_encodings(text), _encodings(text.strip()))
        if len(text) <= _LONGEST_PASSWORD:
            values.update(_FIELD.findall(text), _inside_base64(text))
            pieces.update([text[:_CUT_BY_GO_YAML], *_starts_of_words(text)])
    return Forms(_unquoted(values), _unquoted(pieces), _pattern_if_mostly_quotes(value.strip()))


def with_base64_taken_off(value: str) -> Iterator[str]:
    yield value
    with suppress(ValueError):
        yield base64.b64decode(value, validate=True).decode()


def _unquoted(texts: set[str]) -> frozenset[str]:
    return frozenset(form for form in map(unquoted, texts) if len(form) >= SHORTEST)


def _pattern_if_mostly_quotes(value: str) -> re.Pattern[str] | None:
    """Its characters, each of which may be escaped. YAML doubles a single quote instead."""
    chars = value.replace("\\", "")
    if not SHORTEST <= len(value) <= _LONGEST_PASSWORD or not re.search(r"""["'`\\]""", value):
        return None
    if len(unquoted(value)) >= SHORTEST or len(chars.strip()) < SHORTEST - 1:
        return None
    spelt = {"'": "'+", "\t": "[\tt ]"}
    return re.compile(r"\\*+".join(spelt.get(char, re.escape(char)) for char in chars))


def _encodings(text: str) -> Iterator[str]:
    if len(text) >= SHORTEST:
        data = text.encode(errors="replace")
        yield from (text, quote(data, safe=""), quote_plus(data), data.hex())
        yield from (encode(data).decode().rstrip("=") for encode in (base64.b64encode, base64.urlsafe_b64encode))
    if re.fullmatch(r"[0-9]{4,30}", text):  # Helm reads a number as a float, and its schema errors group the digits
        yield from (re.sub(r"\.?0*e", "e", f"{float(text):.15e}"), f"{int(text):,}")


def _inside_base64(text: str) -> Iterator[str]:
    """In the base64 of a longer text, such as USER:PASSWORD, its spelling depends on where it starts."""
    data = text.encode(errors="replace")
    for skipped in range(3):
        whole_groups = (len(data) - skipped) // 3
        if whole_groups >= 2:
            yield base64.b64encode(data[skipped : skipped + 3 * whole_groups]).decode()


def _starts_of_words(text: str) -> Iterator[str]:
    """A message may cut a password short."""
    for word in _WORD.findall(text):
        if not reads_like_a_message([word]):
            yield from (word[:length] for length in range(_SHORTEST_RUN, len(word)))


def _runs_of_tokens(line: str) -> Iterator[str]:
    """A password with symbols in it has no long word, and nothing tells where in the line it starts and ends."""
    tokens = tokens_of(line)
    written = [line[token.start : token.end] if len(token.key) > 1 else token.key for token in tokens]
    if reads_like_a_message(written):
        return
    for step in (1, -1):
        for first in range(len(tokens)):
            last, length = first, len(written[first])
            while length < _SHORTEST_RUN and 0 <= last + step < len(tokens):
                last += step
                length += len(written[last])
            run = slice(min(first, last), max(first, last) + 1)
            if length >= _SHORTEST_RUN and not reads_like_a_message(written[run]):
                yield line[tokens[run.start].start : tokens[run.stop - 1].end]
