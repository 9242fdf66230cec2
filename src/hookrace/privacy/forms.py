"""The forms in which a message can hold a private value: whole, re-encoded, or only a piece of it."""

import base64
import re
from collections.abc import Iterator
from contextlib import suppress
from functools import lru_cache
from typing import NamedTuple
from urllib.parse import quote, quote_plus

from hookrace.privacy.tokens import spellings, tokens_of, unquoted
from hookrace.privacy.vocabulary import reads_like_a_message

SHORTEST_FORM = 4  # Shorter forms are not searched for, because they would match in nearly every line.
# The minimum length of a fragment of a value (a run of tokens, or the start of a word) that is searched for.
_SHORTEST_RUN = 6
_LONGEST_PASSWORD = 200  # A longer value is treated as a file's content, which may include ordinary text.
_LONGEST_LINE = 2000  # For a longer line, only the individual words are searched for.
_GO_YAML_QUOTE_LENGTH = 7  # Go's YAML parser quotes this many characters of a value that has the wrong type.
_FIELD = re.compile(r"""[^\s"'`=,;:@/&?()\[\]{}<>|\\]+""")
_AFTER_A_SHORT_FLAG = re.compile(r"(?<!\S)-[a-zA-Z](\S.*)")  # as in mysql -pPASSWORD
# The places where a password may be: any word, the text after = or :, and the password part of a URL.
_PASSWORD_POSITIONS = tuple(map(re.compile, (r"\S+", r"[=:](\S+)", r"://[^:/\s]*:(\S+)@")))
_WORD = re.compile(r"[^\W_]+")


class Forms(NamedTuple):
    """The strings to search for in order to find one private value. Each is normalized with `tokens.unquoted`."""

    values: frozenset[str]  # the value, its lines and its encodings
    pieces: frozenset[str]  # fragments of a file, a URL or a command line, any of which may be a password
    pattern: re.Pattern[str] | None  # for a short value that is mostly quotes and backslashes


@lru_cache(maxsize=1 << 14)  # Caching pays off because all test runs of an install have nearly the same values.
def forms_of(value: str) -> Forms:
    """Return the forms of a value, and of what it decodes to if it is base64."""
    values: set[str] = set()
    pieces: set[str] = set()
    for text in as_given_and_decoded(value):
        lines = {line for line in text.splitlines() if len(line) <= _LONGEST_LINE}
        for line in list(lines):
            lines.update(_AFTER_A_SHORT_FLAG.findall(line))
        values |= lines
        pieces.update(_FIELD.findall(text), _WORD.findall(text))
        for line in lines:
            pieces.update(_runs_of_tokens(line), *(pattern.findall(line) for pattern in _PASSWORD_POSITIONS))
        if len(text) <= _LONGEST_LINE:
            values.update(_encodings(text), _encodings(text.strip()))
        if len(text) <= _LONGEST_PASSWORD:
            values.update(_FIELD.findall(text), _inside_base64(text))
            pieces.update([text[:_GO_YAML_QUOTE_LENGTH], *_starts_of_words(text)])
    return Forms(_unquoted_forms(values), _unquoted_forms(pieces), _pattern_if_mostly_quotes(value.strip()))


def as_given_and_decoded(value: str) -> Iterator[str]:
    """Yield the value, and the text that it encodes if it is base64."""
    yield value
    with suppress(ValueError):
        yield base64.b64decode(value, validate=True).decode()


def _unquoted_forms(texts: set[str]) -> frozenset[str]:
    return frozenset(form for form in map(unquoted, texts) if len(form) >= SHORTEST_FORM)


def _pattern_if_mostly_quotes(value: str) -> re.Pattern[str] | None:
    """Return a regular expression for a value that is too short to search for once its quotes are removed.

    The expression allows backslashes before each character. Return None for any other value.
    """
    chars = value.replace("\\", "")
    if not SHORTEST_FORM <= len(value) <= _LONGEST_PASSWORD or not re.search(r"""["'`\\]""", value):
        return None
    if len(unquoted(value)) >= SHORTEST_FORM or len(chars.strip()) < SHORTEST_FORM - 1:
        return None
    special = {"'": "'+", "\t": "[\tt ]"}  # YAML doubles a single quote, and a tab may be escaped or folded
    return re.compile(r"\\*+".join(special.get(char, re.escape(char)) for char in chars))


def _encodings(text: str) -> Iterator[str]:
    """Yield the text as it is, and as a URL, hex, base64 or Helm would write it."""
    if len(text) >= SHORTEST_FORM:
        data = text.encode(errors="replace")
        yield from (text, quote(data, safe=""), quote_plus(data), data.hex())
        yield from (encode(data).decode().rstrip("=") for encode in (base64.b64encode, base64.urlsafe_b64encode))
    if re.fullmatch(r"[0-9]{4,30}", text):  # Helm reads a number as a float, and its schema errors group the digits
        yield from (re.sub(r"\.?0*e", "e", f"{float(text):.15e}"), f"{int(text):,}")


def _inside_base64(text: str) -> Iterator[str]:
    """Yield how the text appears inside the base64 of a longer text, such as USER:PASSWORD.

    Base64 encodes groups of three bytes, so there are three possible alignments.
    """
    data = text.encode(errors="replace")
    for skipped in range(3):
        whole_groups = (len(data) - skipped) // 3
        if whole_groups >= 2:
            yield base64.b64encode(data[skipped : skipped + 3 * whole_groups]).decode()


def _starts_of_words(text: str) -> Iterator[str]:
    """Yield the beginnings of each unusual word, because a message may cut a password short."""
    for word in _WORD.findall(text):
        if not reads_like_a_message([word]):
            yield from (word[:length] for length in range(_SHORTEST_RUN, len(word)))


def _runs_of_tokens(line: str) -> Iterator[str]:
    """Yield each minimal run of tokens that has at least _SHORTEST_RUN characters and is not ordinary message text.

    These runs find a password that contains symbols. Such a password has no long word, and its start and end within the
    line are unknown.
    """
    tokens = tokens_of(line)
    token_texts = spellings(tokens, line)
    if reads_like_a_message(token_texts):
        return
    for step in (1, -1):  # grow a run from each token to the right, and then to the left
        for first in range(len(tokens)):
            last, length = first, len(token_texts[first])
            while length < _SHORTEST_RUN and 0 <= last + step < len(tokens):
                last += step
                length += len(token_texts[last])
            run = slice(min(first, last), max(first, last) + 1)
            if length >= _SHORTEST_RUN and not reads_like_a_message(token_texts[run]):
                yield line[tokens[run.start].start : tokens[run.stop - 1].end]
