"""Reduces a text to what stays the same however Go, JSON, YAML, Helm, a shell or a URL quotes it.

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

    key: str
    start: int  # in the text
    end: int


def tokens_of(text: str) -> list[Token]:
    tokens = []
    for found in _TOKEN.finditer(text):
        if found.lastgroup == "word":
            tokens.append(Token(found[0].lower(), *found.span()))
        elif found.lastgroup != "blank":
            kept = (char for char in _decoded(found) if char > " " and char not in _QUOTING and not char.isspace())
            tokens += [Token(char.lower(), *found.span()) for char in kept]
    return tokens


def unquoted(text: str) -> str:
    return "".join(token.key for token in tokens_of(text))


def _decoded(found: re.Match[str]) -> str:
    if found.lastgroup == "utf16":
        return bytes.fromhex(re.sub(r"\\+u", "", found[0])).decode("utf-16-be", errors="surrogatepass")
    if found.lastgroup == "utf32":
        return chr(int(found[0][-8:], 16))
    if found.lastgroup == "bytes":
        data = bytes.fromhex("".join(_BYTE.findall(found[0])))
        try:
            return data.decode()
        except UnicodeDecodeError:  # YAML's \xE9 is a character, where Go's is a byte
            return data.decode("latin-1")
    return found[0]
