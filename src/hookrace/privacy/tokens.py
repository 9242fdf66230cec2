"""Normalizes text, so that a value compares equal no matter how Go, JSON, YAML, Helm, a shell or a URL quotes it.

Quoting adds backslashes and quotes, folds white space, and spells characters as escapes, often several times over.
So backslashes, quotes and white space are dropped, escapes are decoded, and letters are put in lower case.
"""

import re
from typing import NamedTuple

_TOKEN = re.compile(
    r"(?P<word>[A-Za-z0-9]+)"
    r"|(?P<utf16>\\++u[dD][89abAB][0-9a-fA-F]{2}\\++u[dD][c-fC-F][0-9a-fA-F]{2}|\\++u[0-9a-fA-F]{4})"
    r"|(?P<utf32>\\++U00(?:0[0-9a-fA-F]|10)[0-9a-fA-F]{4})"
    r"|(?P<bytes>(?:(?:\\++x|%(?:25)*)[0-9a-fA-F]{2})+)"
    r"|(?P<blank>\\++[abefnrtv]?|\s+)"
    r"|.",
    re.DOTALL,
)
_BYTE = re.compile(r"(?:x|%(?:25)*)([0-9a-fA-F]{2})")
_QUOTING = frozenset("\"'`\\")


class Token(NamedTuple):
    """A run of ASCII letters and digits, or any one other character."""

    key: str  # decoded, and in lower case
    start: int  # the offset in the original text
    end: int


def tokens_of(text: str) -> list[Token]:
    """Return the tokens of a text, without its quoting."""
    tokens = []
    for match in _TOKEN.finditer(text):
        if match.lastgroup == "word":
            tokens.append(Token(match[0].lower(), *match.span()))
        elif match.lastgroup != "blank":
            kept = [char for char in _decoded(match) if char > " " and char not in _QUOTING and not char.isspace()]
            tokens += [Token(char.lower(), *match.span()) for char in kept]
    return tokens


def spellings(tokens: list[Token], text: str) -> list[str]:
    """Return each token's text, with words in their original case."""
    return [text[token.start : token.end] if len(token.key) > 1 else token.key for token in tokens]


def unquoted(text: str) -> str:
    """Return the text without quotes, backslashes and white space, with escapes decoded and in lower case."""
    return "".join(token.key for token in tokens_of(text))


def _decoded(match: re.Match[str]) -> str:
    """Return the characters that an escape stands for. Any other match stands for itself."""
    if match.lastgroup == "utf16":
        return bytes.fromhex(re.sub(r"\\+u", "", match[0])).decode("utf-16-be", errors="surrogatepass")
    if match.lastgroup == "utf32":
        return chr(int(match[0][-8:], 16))
    if match.lastgroup == "bytes":
        data = bytes.fromhex("".join(_BYTE.findall(match[0])))
        try:
            return data.decode()
        except UnicodeDecodeError:  # In YAML, \xE9 is a Latin-1 character. In Go it is one byte of UTF-8.
            return data.decode("latin-1")
    return match[0]
