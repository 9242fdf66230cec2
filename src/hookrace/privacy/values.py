"""An input's private values, and taking them out of text that may quote them: errors, events and logs."""

import base64
import json
import re
import string
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cache, cached_property
from importlib.resources import files
from typing import Any, Self
from urllib.parse import quote

from hookrace.kube import Object
from hookrace.privacy.outline import HIDDEN, divided, texts_in

# A shorter value would blank parts of nearly every line.
_SHORTEST = 4
# From this length, a value is also found inside a longer word.
_UNMISTAKABLE = 8
_LONGEST = 2000  # of a longer line, only the pieces are looked for
_WORD = re.compile(r"[^\W_]+")
_PIECE = re.compile(r"""[^\s"'`=,;:@/&?()\[\]{}<>|\\]+""")
_FLAG = re.compile(r"--([a-z][a-z0-9-]*)(?:=|$)")
_ESCAPE = re.compile(r"\\u[0-9a-f]{4}|\\[a-z]|%[0-9a-f]{2}")
# A program can print these without the input ever having held them.
_CREDENTIALS = re.compile(
    r"-----BEGIN [A-Z ]*PRIVATE KEY-----(?s:.*?)(?:-----END [A-Z ]*PRIVATE KEY-----|\Z)"
    r"|eyJ[\w-]{8,}\.[\w-]{8,}\.[\w-]*"  # a JSON Web Token
    r"|(?:H4sI|SDRzSU)[A-Za-z0-9+/=]{40,}"  # gzip in base64, once or twice
    r"|(?<=Bearer )[\w.~+/=-]{8,}"
    r"|(?<=Basic )(?=\S*(?:[0-9=]|[a-z][A-Z]))[A-Za-z0-9+/=]{8,}"
)
# It holds the input again, as up to a megabyte of gzip in base64. That is too much to take apart into words.
_HELMS_RECORD = "helm.sh/release.v1"
_SLICE, _STRIDE = 16, 8
_BASE64 = re.compile(rf"[A-Za-z0-9+/]{{{_SLICE + _STRIDE},}}=*")
_AS_GO_ESCAPES = {ord(each): f"\\u{ord(each):04x}" for each in "&<>"}
# str.lower can change a text's length.
_LOWER = str.maketrans(string.ascii_uppercase, string.ascii_lowercase)


@dataclass(frozen=True)
class PrivateValues:
    """A value that is made only of public words tells nothing, and hiding it would garble messages. So it stays."""

    values: frozenset[str] = frozenset()
    public_words: frozenset[str] = frozenset()
    records: frozenset[str] = frozenset()  # Helm's

    @classmethod
    def of_objects(cls, objects: Iterable[Object]) -> Self:
        objects = list(objects)
        parts = [divided(each | {"data": {}} if each.get("type") == _HELMS_RECORD else each) for each in objects]
        records = [each.get("data") for each in objects if each.get("type") == _HELMS_RECORD]
        private = [text for _, texts in parts for text in texts]
        flags = (flag[1] for each in private if (flag := _FLAG.match(each)))
        found = cls.of_data(private, public=[*flags, *(text for texts, _ in parts for text in texts)])
        return replace(found, records=frozenset(texts_in(records, keys=False)))

    @classmethod
    def of_data(cls, data: Any, public: Iterable[str] = ()) -> Self:
        """Every value in it is private."""
        values = (form for each in set(texts_in(data, keys=False)) for form in _forms(each))
        return cls(frozenset(values), frozenset(word for each in set(public) for word in _words(each)))

    def __or__(self, other: "PrivateValues") -> "PrivateValues":
        return PrivateValues(
            self.values | other.values, self.public_words | other.public_words, self.records | other.records
        )

    def is_public(self, text: str) -> bool:
        return all(word in self.public_words or word in _everyday_words() for word in _words(text))

    def hide(self, text: str) -> str:
        text = _CREDENTIALS.sub(HIDDEN, text)
        if self.records:
            text = _BASE64.sub(lambda found: HIDDEN if self._is_from_a_record(found[0]) else found[0], text)
        kept, end = [], 0
        for start, stop in self._places(text.translate(_LOWER)):
            if start >= end:
                kept += [text[end:start], HIDDEN]
            end = max(end, stop)
        return "".join([*kept, text[end:]])

    def _is_from_a_record(self, quoted: str) -> bool:
        """Told by its middle, since an escape or another word may cling to either end."""
        first = (len(quoted) - _SLICE - _STRIDE) // 2
        return any(quoted[at : at + _SLICE] in self._slices_of_records for at in range(first, first + _STRIDE))

    @cached_property
    def _slices_of_records(self) -> set[str]:
        texts = [text for each in self.records for text in _with_base64_taken_off(each)]
        return {each[at : at + _SLICE] for each in texts for at in range(0, len(each), _STRIDE)}

    def _places(self, text: str) -> Iterator[tuple[int, int]]:
        """Without a regular expression, which would be slow for the many pieces of a large ConfigMap."""
        lengths = self._lengths_by_start
        for at in (at for at in range(len(text)) if text[at : at + _SHORTEST] in lengths):
            for end in (at + each for each in lengths[text[at : at + _SHORTEST]]):
                found = text[at:end]
                if found in self.values and not self.is_public(found) and self._stands_out(text, at, end):
                    yield at, end
                    break

    def _stands_out(self, text: str, start: int, end: int) -> bool:
        """It is not merely a part of another word."""
        before = _ESCAPE.sub(" ", text[max(start - 40, 0) : start])
        left = _WORD.match(before[::-1]) if text[start].isalnum() else None
        right = _WORD.match(text, end, end + 40) if text[end - 1 : end].isalnum() else None
        if not left and not right:
            return True
        whole = f"{left[0][::-1] if left else ''}{text[start:end]}{right[0] if right else ''}"
        return end - start >= _UNMISTAKABLE and not self.is_public(whole)

    @cached_property
    def _lengths_by_start(self) -> dict[str, list[int]]:
        lengths = defaultdict(set)
        for each in self.values:
            lengths[each[:_SHORTEST]].add(len(each))
        return {start: sorted(each, reverse=True) for start, each in lengths.items()}


def _forms(value: str) -> Iterator[str]:
    """As it may be quoted: whole or in pieces, escaped, and with base64 put on or taken off."""
    for text in _with_base64_taken_off(value):
        lines = [line.strip() for line in text.splitlines() if len(line) <= _LONGEST]
        forms = [*lines, *_PIECE.findall(text), *(each for each in _WORD.findall(text) if len(each) >= _UNMISTAKABLE)]
        if re.fullmatch(r"\d{7,30}", text):  # Helm reads a number as a float
            forms.append(re.sub(r"\.?0*e", "e", f"{float(text):.15e}"))
        for whole in {each for each in (text, text.strip()) if len(each) <= _LONGEST}:
            raw = whole.encode(errors="replace")
            escaped = json.dumps(whole)[1:-1]
            forms += [
                escaped,
                escaped.translate(_AS_GO_ESCAPES),
                quote(raw, safe=""),
                base64.b64encode(raw).decode().rstrip("="),
            ]
        yield from (each.translate(_LOWER) for each in forms if len(each) >= _SHORTEST)


def _with_base64_taken_off(value: str) -> Iterator[str]:
    yield value
    with suppress(ValueError):
        yield base64.b64decode(value, validate=True).decode()


def _words(text: str) -> list[str]:
    return _WORD.findall(text.lower())


@cache
def _everyday_words() -> frozenset[str]:
    lines = files(__package__).joinpath("everyday-words.txt").read_text().splitlines()
    return frozenset(word for line in lines if not line.startswith("#") for word in line.split())
