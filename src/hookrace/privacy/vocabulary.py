"""The ordinary words of error messages. Redacting them would garble messages, and they are easy to guess anyway."""

import re
from collections.abc import Collection, Sequence
from functools import cache, lru_cache
from importlib.resources import files

_WORD = re.compile(r"[^\W_]+")
_PART_OF_CAMEL_CASE = re.compile(r"[A-Z][a-z]+|[a-z]{2,}|[A-Z]{2,}(?![a-z])")
PUNCTUATION = frozenset("-._/:,=(){}[]")
_LONGEST_ORDINARY_NUMBER = 4  # digits, as in a year, a port or a part of an address


def words_in(text: str) -> list[str]:
    """Return the words of a text, in lower case."""
    return _WORD.findall(text.lower())


def everyday_words() -> frozenset[str]:
    """Return the words that are never hidden."""
    return _words_of_file("everyday-words.txt")


def reads_like_a_message(tokens: Sequence[str], public_words: Collection[str] = ()) -> bool:
    """Return True if the tokens are only known words and punctuation, with at most one other symbol.

    Pass the tokens in their original case, so that camelCase names can be split into words.
    """
    symbols = [token for token in tokens if not token.isalnum() and token not in PUNCTUATION]
    words = [token for token in tokens if token.isalnum()]
    if len(symbols) > 1 or (not words and len(set(tokens)) > 1):  # a line of dashes is ordinary
        return False
    return all(word.lower() in public_words or _is_known(word) for word in words)


def camel_case_parts(word: str) -> list[str]:
    """Return the words of a name in camel case, or else the word itself."""
    parts = _PART_OF_CAMEL_CASE.findall(word)
    return parts if "".join(parts) == word else [word]


@lru_cache(maxsize=1 << 16)
def _is_known(word: str) -> bool:
    if word.isdigit():
        return len(word) <= _LONGEST_ORDINARY_NUMBER
    return word.lower() in _message_words() or all(part.lower() in _message_words() for part in camel_case_parts(word))


@cache
def _message_words() -> frozenset[str]:
    """Return the words that are hidden only where they appear as a value, plus the everyday words."""
    return everyday_words() | _words_of_file("message-words.txt")


@cache
def _words_of_file(name: str) -> frozenset[str]:
    lines = files(__package__).joinpath(name).read_text().splitlines()
    without_comments = " ".join(line for line in lines if not line.startswith("#"))
    return frozenset(without_comments.split())
